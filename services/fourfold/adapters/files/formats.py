"""Each file format as plain text, with Markdown headings where the format marks any. Readers block."""

import io
import json
import re
import zipfile
from collections.abc import Callable, Iterator
from pathlib import PurePath

from pydantic import ValidationError

from fourfold.core.ports import Unreadable
from fourfold_schemas.documents import Document
from fourfold_schemas.errors import FourfoldError

MAX_FILE_BYTES = 64 * 2**20
_MAX_UNPACKED_BYTES = 4 * MAX_FILE_BYTES


def _document(place: str, **fields: object) -> Document:
    try:
        return Document.model_validate(fields)
    except ValidationError as failure:
        raise Unreadable(f"{place} {FourfoldError.invalid(failure).error.message}.") from None


def read_text(data: bytes) -> str:
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError:
        raise Unreadable("It is not Unicode text. Save it as UTF-8.") from None
    if "\0" in text:
        raise Unreadable("It holds binary data, not text.")
    return re.sub(r"\r\n?", "\n", text)


def read_html(data: bytes) -> str:
    from bs4 import BeautifulSoup
    from markdownify import MarkdownConverter

    page = BeautifulSoup(data, "html.parser")
    title = page.title.get_text(" ", strip=True) if page.title and not page.h1 else ""
    for unseen in page(["title", "script", "style", "template", "nav"]):
        unseen.decompose()
    converter = MarkdownConverter(heading_style="atx", strip=["a", "img"], escape_underscores=False)
    return (f"# {title}\n\n" if title else "") + str(converter.convert_soup(page)).strip()


def read_pdf(data: bytes) -> str:
    from pypdf import PdfReader
    from pypdf.errors import FileNotDecryptedError

    try:
        text = "\n\n".join(page.extract_text() for page in PdfReader(io.BytesIO(data)).pages)
    except FileNotDecryptedError:
        raise Unreadable("It needs a password. Save a copy without one.") from None
    except Exception as error:  # A damaged file can fail anywhere in the parser.
        raise Unreadable(f"It could not be read as a PDF ({error}).") from error
    if not text.strip():
        raise Unreadable("It has no text layer. If it is a scan, run OCR on it first.")
    return text.encode(errors="replace").decode()  # A broken font map can give lone surrogates.


def read_docx(data: bytes) -> str:
    import docx
    from docx.table import Table

    if sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).infolist()) > _MAX_UNPACKED_BYTES:
        raise Unreadable(f"It unpacks to more than {_MAX_UNPACKED_BYTES >> 20} MB. Split it.")
    blocks = []
    for block in docx.Document(io.BytesIO(data)).iter_inner_content():
        if isinstance(block, Table):
            blocks.append("\n".join(f"| {' | '.join(cell.text for cell in row.cells)} |" for row in block.rows))
        elif block.text.strip():
            heading = re.fullmatch(r"Title|Heading ([1-6])", block.style.name or "") if block.style else None
            blocks.append(f"{'#' * int(heading[1] or 1)} {block.text}" if heading else block.text)
    return "\n\n".join(blocks)


def _records(name: str, data: bytes) -> Iterator[Document]:
    for number, line in enumerate(read_text(data).split("\n"), 1):
        if not line.strip():
            continue
        try:
            record = json.loads(line)
        except ValueError as error:
            raise Unreadable(f"Line {number} is not JSON ({error}).") from None
        if not isinstance(record, dict) or not isinstance(record.get("text"), str):
            raise Unreadable(f'Line {number} needs to be an object with a "text" string.')
        given = record.get("id", record.get("_id"))
        id = f"{name}#{number}" if given is None else str(given)
        yield _document(f"Line {number},", id=id, title=record.get("title"), text=record["text"])


_READERS: dict[str, Callable[[bytes], str]] = {
    **dict.fromkeys([".txt", ".text", ".md", ".markdown", ".mdx", ".rst"], read_text),
    **dict.fromkeys([".html", ".htm"], read_html),
    ".pdf": read_pdf,
    ".docx": read_docx,
}
SUFFIXES = (*_READERS, ".jsonl", ".ndjson")


def load(name: str, data: bytes) -> list[Document]:
    """The documents in a file: one with `name` as its id, or one for each line of JSON Lines."""
    path = PurePath(name)
    suffix = path.suffix.lower()
    if suffix not in SUFFIXES:
        raise Unreadable(f"Its name needs to end in one of {', '.join(SUFFIXES)}.")
    if len(data) > MAX_FILE_BYTES:
        raise Unreadable(f"It is larger than {MAX_FILE_BYTES >> 20} MB. Split it.")
    if not data:
        raise Unreadable("It holds no text.")
    if suffix not in _READERS:
        return list(_records(name, data))
    try:
        text = _READERS[suffix](data)
    except Unreadable:
        raise
    except Exception as error:  # A damaged file can fail anywhere in its parser.
        raise Unreadable(f"It could not be read as {suffix} ({error}).") from error
    if not text.strip():
        raise Unreadable("It holds no text.")
    heading = re.match(r"\s*# +(.+)", text)
    return [_document("Its", id=name, title=heading[1].strip()[:256] if heading else path.stem, text=text)]
