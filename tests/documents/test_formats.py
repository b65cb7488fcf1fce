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
    data = 'Price list;;\r\n\r\nDrink;Price;Code\r\nCafé;"1,50 €";007\r\nTea|pot;;12\r\n'.encode("cp1252")
    table = "| Drink | Price | Code |\n| --- | --- | --- |\n| Café | 1,50 € | 007 |\n| Tea\\|pot |  | 12 |"
    assert text_of("a.csv", data) == f"Price list\n\n{table}"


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
        ("a.txt", "返金には五日かかります。".encode("shift_jis"), "Save it as UTF-8"),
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
