import io

import docx
import pytest
from pypdf import PdfWriter
from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject

from fourfold.adapters.files.formats import load
from fourfold.core.ports import Unreadable
from fourfold_schemas.documents import Document


def doc(id, title, text):
    return Document(id=id, title=title, text=text)


def pdf(text=None, password=None):
    writer = PdfWriter()
    page = writer.add_blank_page(300, 300)
    if text:
        font = {"/Type": "/Font", "/Subtype": "/Type1", "/BaseFont": "/Helvetica"}
        font = DictionaryObject({NameObject(key): NameObject(value) for key, value in font.items()})
        fonts = DictionaryObject({NameObject("/F1"): font})
        page[NameObject("/Resources")] = DictionaryObject({NameObject("/Font"): fonts})
        stream = DecodedStreamObject()
        stream.set_data(f"BT /F1 12 Tf 20 200 Td ({text}) Tj ET".encode())
        page.replace_contents(stream)
    if password:
        writer.encrypt(password)
    writer.write(saved := io.BytesIO())
    return saved.getvalue()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_text_reads_the_same_however_it_was_saved(encoding, newline):
    text = "# Café\n\n退款 takes five days.\n"
    assert load("a/Fees.MD", text.replace("\n", newline).encode(encoding)) == [doc("a/Fees.MD", "Café", text)]


def test_html_keeps_its_structure_and_drops_what_is_not_read():
    page = """<meta charset="windows-1252"><title>Café</title><script>track()</script><nav>Home</nav>
        <h2>Fees</h2><p>Plan a_1 is <a href="/x">free</a>.</p>"""
    assert load("p.html", page.encode("cp1252")) == [doc("p.html", "Café", "# Café\n\n## Fees\n\nPlan a_1 is free.")]


def test_docx_keeps_headings_and_tables_in_order():
    document = docx.Document()
    document.add_heading("Fees", 2)
    for cell, text in zip(document.add_table(1, 2).rows[0].cells, ["Wire", "$15"], strict=True):
        cell.text = text
    document.add_paragraph("Waived for students.")
    document.save(saved := io.BytesIO())
    assert load("f.docx", saved.getvalue())[0].text == "## Fees\n\n| Wire | $15 |\n\nWaived for students."


def test_pdf_gives_its_text():
    assert load("terms.pdf", pdf("Wires cost 15 dollars")) == [doc("terms.pdf", "terms", "Wires cost 15 dollars")]


def test_json_lines_give_one_document_each():
    lines = '{"id": 7, "title": "T", "text": "a\u2028b"}\r\n\r\n{"text": "c"}'
    assert load("d.jsonl", lines.encode()) == [doc("7", "T", "a\u2028b"), doc("d.jsonl#3", None, "c")]


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.txt", "café".encode("cp1252"), "Save it as UTF-8"),
        ("a.txt", b"", "no text"),
        ("a.xlsx", b"PK", "needs to end in"),
        ("a.docx", b"not a zip", "could not be read"),
        ("a.pdf", b"%PDF-1.4 cut short", "could not be read"),
        ("scan.pdf", pdf(), "OCR"),
        ("locked.pdf", pdf("x", password="secret"), "password"),
        ("a.jsonl", b'{"text": "a"}\n{"body": "b"}', "Line 2"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unreadable_file_says_why(name, data, cause):
    with pytest.raises(Unreadable, match=cause):
        load(name, data)
