import io
from datetime import date

import docx
import openpyxl
import pptx
from PIL import Image

from fourfold.adapters.files import long_sheets
from fourfold.adapters.files.formats import load
from tests.documents.samples import saved, text_of, word


def run(text, settings=""):
    return f'<w:r><w:rPr>{settings}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def test_word_reads_as_if_its_changes_were_accepted():
    changed = f'<w:ins w:id="1">{run("not ")}</w:ins><w:del w:id="2"><w:r><w:delText>fully </w:delText></w:r></w:del>'
    control = f"<w:sdt><w:sdtContent>{run('refundable')}</w:sdtContent></w:sdt>"
    assert text_of("a.docx", word(f"<w:p>{run('It is ')}{changed}{control}</w:p>")) == "It is not refundable"


def test_word_marks_raised_text_and_leaves_hidden_text_out():
    up = '<w:vertAlign w:val="superscript"/>'
    runs = run("a_b $25") + run("1", up) + run("2", up) + run(" secret", "<w:vanish/>")
    assert (
        text_of("a.docx", word(f"<w:p>{runs}{run(' due', '<w:vanish w:val=' + chr(39) + '0' + chr(39) + '/>')}</w:p>"))
        == "a_b $25^12 due"
    )


def test_word_keeps_symbols_and_the_rows_of_a_content_control_but_no_deleted_row():
    def row(*cells, settings=""):
        return f"<w:tr><w:trPr>{settings}</w:trPr>{''.join(f'<w:tc><w:p>{cell}</w:p></w:tc>' for cell in cells)}</w:tr>"

    dose = run("5 ") + '<w:r><w:sym w:font="Symbol" w:char="F06D"/></w:r>' + run("g")
    rows = row(run("Day"), run("Dose")) + row(run("0"), run("9"), settings='<w:del w:id="1"/>')
    rows += f"<w:sdt><w:sdtContent>{row(run('1'), dose)}</w:sdtContent></w:sdt>"
    assert text_of("a.docx", word(f"<w:tbl>{rows}</w:tbl>")) == "| Day | Dose |\n| --- | --- |\n| 1 | 5 μg |"


def test_word_keeps_spans_and_margins_and_names_what_it_cannot_read():
    document = docx.Document()
    document.add_heading("Fees", 2)
    document.styles.add_style("Unseen", 2).font.hidden = True
    document.add_paragraph().add_run("secret", "Unseen")
    table = document.add_table(3, 2)
    for cell, text in zip(table._cells, ["Zone", "Price", "North", "12", "", "31"], strict=True):
        cell.text = text
    table.cell(1, 0).merge(table.cell(2, 0))
    document.sections[0].footer.paragraphs[0].text = "Valid until May"
    Image.new("L", (1, 1)).save(picture := io.BytesIO(), "png")
    document.add_picture(picture)
    loaded = load("a.docx", saved(document))
    rows = "| Zone | Price |\n| --- | --- |\n| North | 12 |\n| North | 31 |"
    assert loaded.documents[0].text == f"## Fees\n\n{rows}\n\nPage footer: Valid until May"
    assert loaded.warnings == ("Pictures without a description were not read: 1.",)


def test_a_sheet_reads_as_it_is_shown_with_a_header_for_each_table():
    book = openpyxl.Workbook()
    sheet = book.active
    rows = [["Prices"], [], ["Item", "Off", "From"], ["Kettle", 0.15, date(2024, 2, 1)], ["Secret", 1], []]
    for row in [*rows, ["Pan", 3, "=A1"], [], ["Depot", "Staff"], ["North", 4]]:
        sheet.append(row)
    sheet["B4"].number_format, sheet["A4"].hyperlink = "0%", "https://a.example/k"
    sheet.row_dimensions[5].hidden = True
    book.create_sheet("Margins").sheet_state = "hidden"
    book["Margins"]["A1"] = "Secret"
    loaded = load("a.xlsx", saved(book))
    assert [line for line in loaded.documents[0].text.splitlines() if line.strip("|- ")] == [
        "Prices",
        "| Item | Off | From |",
        "| [Kettle](https://a.example/k) | 15% | 2024-02-01 |",
        "| Pan | 3 |  |",
        "| Depot | Staff |",
        "| North | 4 |",
    ]
    assert "Formulas without a saved value" in loaded.warnings[0]


def test_a_sheet_reads_the_same_in_slices(monkeypatch):
    book = openpyxl.Workbook()
    for sheet in (book.active, book.create_sheet("More")):
        sheet.append([None, "Item", "Cost", "Price"])
        for n in range(60):
            sheet.append([None, f"Item {n}" if n < 20 else None, 1, n if n < 40 else None, n % 7 or None])
        sheet.column_dimensions["C"].hidden = True
        sheet.merge_cells("B2:B3")
        sheet.merge_cells("E60:E61")
    whole = text_of("a.xlsx", data := saved(book))
    monkeypatch.setattr(long_sheets, "SLICE_BYTES", 900)
    assert text_of("a.xlsx", data) == whole
    assert whole.count("|  | 39 | 4 |") == 2


def test_slides_come_with_their_notes_and_without_the_hidden_ones():
    deck = pptx.Presentation()
    for title in ("Plan", "Secret"):
        slide = deck.slides.add_slide(deck.slide_layouts[1])
        slide.shapes.title.text, slide.placeholders[1].text = title, "Up to 10"
        power = slide.placeholders[1].text_frame.paragraphs[0].add_run()
        power.text = "6"
        power.font._element.set("baseline", "30000")
        slide.notes_slide.notes_text_frame.text = f"About the {title}"
    slide._element.set("show", "0")
    assert text_of("a.pptx", saved(deck)) == "## Plan\n\n- Up to 10^6\n\n> About the Plan"
