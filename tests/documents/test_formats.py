import pytest

from fourfold.adapters.files.formats import load
from fourfold.core.ports import Unreadable
from fourfold_schemas.documents import Document
from tests.documents.samples import SCAN, pdf, shown, text_of


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_text_reads_the_same_however_it_was_saved(encoding, newline):
    text = "# Café\n\n退款 takes five days.\n"
    loaded = load("a/Fees.MD", f"---\ntier: gold\n---\n{text}".replace("\n", newline).encode(encoding))
    assert loaded.documents == (Document(id="a/Fees.MD", title="Café", text=text, metadata={"tier": "gold"}),)


def test_a_spreadsheets_csv_is_read_with_its_semicolons_and_its_title():
    data = 'sep=;\r\nPrice list;;\r\n\r\nDrink;Price;Code\r\nCafé;"1,50 €";007\r\nTea|pot;;12\r\n'.encode("utf-8-sig")
    table = "| Drink | Price | Code |\n| --- | --- | --- |\n| Café | 1,50 € | 007 |\n| Tea\\|pot |  | 12 |"
    assert text_of("a.csv", data) == f"Price list\n\n{table}"


@pytest.mark.parametrize(
    ("rows", "header"),
    [
        (",North,,South,\nItem,Price,Stock,Price,Stock\nPan,1,2,3,4", "Item | North Price | North Stock | South Price"),
        ("Item,Price,Weight\n,$,kg\nPan,1,2", "Item | Price $ | Weight kg |"),
        ("Item,Price,\nPan,n/a,old\nPot,1,new", "Item | Price |  |"),
    ],
)
def test_a_header_on_two_rows_becomes_one(rows, header):
    assert text_of("a.csv", rows).startswith(f"| {header}")


@pytest.mark.parametrize(
    ("rows", "last"),
    [
        ("Item;Price, net\nPan;1,5", "| Pan | 1,5 |"),
        ("Item\tNote, long\nPan\ta, b", "| Pan | a, b |"),
        ('Item, Tags\nPot, a;b\nPan, "c;d\ne"', "| Pan | c;d<br>e |"),
        ("Price\n1,5\n2,5\n", "| 2,5 |"),
        ("Note\nNone\nSoon\nLate, again", "| Late, again |"),
    ],
)
def test_a_comma_in_a_value_is_not_taken_for_the_separator(rows, last):
    assert text_of("a.csv", rows).splitlines()[-1] == last


def test_front_matter_keeps_its_values_as_they_were_typed():
    front = "Title: 2024\nurl: https://a.example/x\ncountry: NO\nversion: 1.10\nyear: 2024\ntags: [a, 'b']\nseo: {a: 1}"
    [document] = load("a.md", f"---\n{front}\n---\n\nBody".encode()).documents
    assert (document.title, document.url, document.text) == ("2024", "https://a.example/x", "Body")
    assert document.metadata == {"country": "NO", "version": "1.10", "year": 2024, "tags": ["a", "b"], "seo.a": 1}
    assert load("a.md", b"+++\nday = 2024-01-02\n+++\nBody").documents[0].metadata == {"day": "2024-01-02"}


def test_a_rule_at_the_top_is_not_front_matter():
    assert text_of("a.md", text := "---\n\nJust a paragraph.\n\n---\nMore.") == text


def test_json_lines_give_one_document_each():
    lines = '{"id": 7, "title": "T", "text": "a\u2028b", "url": "u", "metadata": {"a": [1]}}\r\n\r\n{"text": "c"}'
    assert load("d.jsonl", lines.encode()).documents == (
        Document(id="7", title="T", text="a\u2028b", url="u", metadata={"a": [1]}),
        Document(id="d.jsonl#3", text="c"),
    )


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.txt", "Возврат денег занимает пять дней.".encode("cp1251"), "Save it as UTF-8"),
        ("a.csv", "Café,1".encode("cp1252"), "Save it as UTF-8"),
        ("a.html", "<meta charset=utf-8>Café".encode("cp1252"), "Save it as UTF-8"),
        ("a.csv", b'a,b\n1,"open\n2,3', "Row 2"),
        ("a.txt", b"", "no text"),
        ("a.zip", b"PK", "needs to end in"),
        ("a.docx", b"not a zip", "could not be read"),
        ("a.xlsx", b"\xd0\xcf\x11\xe0", "password"),
        ("a.pdf", b"%PDF-1.4 cut short", "could not be read"),
        ("scan.pdf", pdf(SCAN), "OCR"),
        ("locked.pdf", pdf(shown(9, 9, "x"), password="secret"), "password"),
        ("a.jsonl", b'{"text": "a"}\n{"body": "b"}', "Line 2"),
        ("a.jsonl", b"[" * 5000, "Line 1: It nests"),
        ("a.md", b"---\na: 1\ntitle: Refunds: how\n---\nx", "line 3"),
        ("a.md", b"---\naudience: staff\naudience: public\n---\nx", "twice"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unreadable_file_says_why(name, data, cause):
    with pytest.raises(Unreadable, match=cause):
        load(name, data)
