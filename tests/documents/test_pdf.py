import pytest

from fourfold.adapters.files.formats import load
from tests.documents.samples import SCAN, pdf, rows_at, shown, text_of

TABLE = [("Item", "Weight", "Price"), ("Kettle", "", "12"), ("Frying pan", "20", "31")]
ROWS = "| Item | Weight | Price |\n| --- | --- | --- |\n| Kettle |  | 12 |\n| Frying pan | 20 | 31 |"


def read(*pages, **more):
    return text_of("a.pdf", pdf(*pages, **more))


@pytest.mark.parametrize("turn", ["", "0 1 -1 0 800 0 cm", "0 -1 1 0 -200 792 cm"])
def test_a_table_without_rules_keeps_its_empty_cells_whichever_way_it_faces(turn):
    assert read(f"{turn}\n{rows_at(700, *TABLE)}") == ROWS


def test_a_table_without_rules_may_wrap_its_cells_or_be_drawn_by_columns():
    wrapped = shown(60, 668, "Frying") + shown(60, 657, "pan") + shown(160, 668, "20") + shown(260, 668, "31")
    assert read(rows_at(700, *TABLE[:2]) + wrapped) == ROWS
    cells = ((60 + 100 * at, 700 - 15 * n, row[at]) for at in range(3) for n, row in enumerate(TABLE))
    assert read("".join(shown(*cell) for cell in cells)) == ROWS


def test_a_watermark_stays_out_of_the_text_that_it_crosses():
    mark = "q 0.7 0.7 -0.7 0.7 0 0 cm " + shown(500, 400, "DRAFT", 40) + "Q"
    assert read(rows_at(700, *TABLE) + mark) == f"{ROWS}\n\nDRAFT"


def test_a_ruled_table_keeps_its_spans_and_its_wrapped_cells():
    rules = "50 712 m 250 712 l 50 696 m 250 696 l 150 680 m 250 680 l 50 664 m 250 664 l "
    rules += " ".join(f"{x} 712 m {x} 664 l" for x in (50, 150, 250)) + " S\n"
    cells = rows_at(700, ("Zone", "Price"), ("Far", "12"), ("north", "31"), columns=(60, 160))
    assert read(rules + cells) == "| Zone | Price |\n| --- | --- |\n| Far north | 12 |\n| Far north | 31 |"


def test_a_table_stays_under_its_header_over_a_page_break():
    more = rows_at(700, ("Pot", "4", "9"), ("Lid", "1", "2"))
    assert read(rows_at(100, *TABLE) + shown(300, 20, "1"), more) == f"{ROWS}\n| Pot | 4 | 9 |\n| Lid | 1 | 2 |\n\n1"


def test_columns_are_read_in_turn_and_a_broken_word_is_whole():
    left, right = shown(60, 700, "Deposits are re-") + shown(60, 688, "funded within"), shown(320, 700, "five days.")
    assert read(shown(60, 740, "Terms", 20) + left + right) == "# Terms\n\nDeposits are refunded within\nfive days."


def test_a_footnote_mark_does_not_join_its_figure():
    assert read("BT /F1 10 Tf 60 700 Td ($25) Tj /F1 7 Tf 4 Ts (1) Tj /F1 10 Tf 0 Ts ( each) Tj ET") == "$25^1 each"


def test_struck_text_is_marked_and_underlined_text_is_not():
    lines = "60 703 m 99 703 l 105 698 m 125 698 l S\n"
    assert read(lines + shown(60, 700, "Was $30") + shown(105, 700, "$25")) == "~~Was $30~~ $25"


def test_links_and_form_values_stand_where_they_are_seen():
    field = "<< /Subtype /Widget /FT /Tx /T (a) /V (POL-7) /Rect [160 695 300 712] >>"
    link = "<< /Subtype /Link /A << /S /URI /URI (https://a.example) >> /Rect [55 595 200 612] >>"
    page = shown(60, 700, "Policy:") + shown(60, 600, "Claim here")
    assert read(page, annotations=field + link) == "Policy: [POL-7]\n\n[Claim here](https://a.example)"


def test_text_that_cannot_be_seen_is_left_out_unless_it_is_a_scans():
    unseen = shown(60, 680, "a", style="3 Tr") + shown(60, 660, "b", style="1 g") + shown(900, 640, "c")
    on_black = "50 590 100 30 re f\n" + shown(60, 600, "Reversed", style="1 g")
    assert read(shown(60, 700, "Seen") + unseen + on_black).split() == ["Seen", "Reversed"]
    assert read(SCAN + shown(60, 700, "Recognised", style="3 Tr")) == "Recognised"


def test_a_scanned_page_is_named_and_the_others_are_read():
    loaded = load("a.pdf", pdf(shown(60, 700, "Cover"), SCAN, "", SCAN + shown(300, 20, "4")))
    assert loaded.documents[0].text == "Cover\n\n4"
    assert loaded.warnings == ("Scanned pages were not read. Run OCR on them first: pages 2, 4.",)
