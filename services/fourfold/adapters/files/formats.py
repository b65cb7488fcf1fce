"""A file's bytes as documents. This runs in the reading process, which loads each converter when it is first needed."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from pathlib import PurePath
from typing import Any

from pydantic import ValidationError

from fourfold.adapters.files.markup import Converted
from fourfold.core.ports import Unreadable
from fourfold.core.text.json_reader import read_json
from fourfold_schemas.base import Frozen
from fourfold_schemas.documents import MAX_CHARACTERS, Document
from fourfold_schemas.errors import FourfoldError

MAX_FILE_BYTES = 64 * 2**20
NO_TEXT = "It holds no text."

_FORMATS = {
    **dict.fromkeys([".txt", ".text", ".rst"], "text"),
    **dict.fromkeys([".md", ".markdown", ".mdx"], "markdown"),
    **dict.fromkeys([".html", ".htm"], "html"),
    **dict.fromkeys([".csv", ".tsv"], "csv"),
    **{f".{format}": format for format in ("pdf", "docx", "pptx", "xlsx")},
}
RECORDS = (".jsonl", ".ndjson")
SUFFIXES = (*_FORMATS, *RECORDS)


class Loaded(Frozen):
    documents: tuple[Document, ...]
    warnings: tuple[str, ...] = ()
    """What the file holds that its documents do not."""


def check(name: str, data: bytes) -> None:
    """Refuse what needs no reading."""
    if PurePath(name).suffix.lower() not in SUFFIXES:
        raise Unreadable(f"Its name needs to end in one of {', '.join(SUFFIXES)}.")
    if len(data) > MAX_FILE_BYTES:
        raise Unreadable(f"It is larger than {MAX_FILE_BYTES >> 20} MB. Split it.")
    if not data:
        raise Unreadable(NO_TEXT)


def load(name: str, data: bytes) -> Loaded:
    """The documents in a file: one with `name` as its id, or one for each line of JSON Lines."""
    check(name, data)
    path = PurePath(name)
    if (suffix := path.suffix.lower()) in RECORDS:
        documents = tuple(_records(name, data))
        twice = [id for id, count in Counter(document.id for document in documents).items() if count > 1]
        return Loaded(
            documents=documents, warnings=tuple(f"Only the last line with the id {id} was kept." for id in twice[:5])
        )
    try:
        converted = _converted(_FORMATS[suffix], data)
    except (Unreadable, MemoryError):
        raise
    except Exception as error:  # A damaged file can fail anywhere in its parser.
        raise Unreadable(f"It could not be read as {suffix} ({str(error)[:200]}).") from error
    text = unicodedata.normalize("NFC", converted.text)
    if not text.strip():
        raise Unreadable(" ".join([NO_TEXT, *converted.warnings]))
    if len(text) > MAX_CHARACTERS:
        raise Unreadable(f"Its text has more than {MAX_CHARACTERS:,} characters. Split it.")
    heading = re.match(r"\s*# +(.+)", text)
    fields = {"id": name, "title": heading[1].strip()[:256] if heading else path.stem, "text": text}
    return Loaded(documents=(_document("Its", fields | converted.fields),), warnings=tuple(converted.warnings))


def _converted(format: str, data: bytes) -> Converted:
    match format:
        case "pdf":
            from fourfold.adapters.files.pdf.document import read_pdf

            return read_pdf(data)
        case "html":
            from fourfold.adapters.files.webpage import read_html

            return read_html(data)
        case "docx" | "pptx" | "xlsx":
            from fourfold.adapters.files.office import read_office

            return read_office(format, data)
        case "csv":
            from fourfold.adapters.files.delimited import read_csv

            return read_csv(data)
    from fourfold.adapters.files.plain import read_markdown, read_text

    return read_markdown(data) if format == "markdown" else read_text(data)


def _records(name: str, data: bytes) -> Iterator[Document]:
    from fourfold.adapters.files.plain import decoded, flattened

    for number, line in enumerate(decoded(data).split("\n"), 1):
        if not line.strip():
            continue
        try:
            record = read_json(line.encode(), f"Line {number}")
        except FourfoldError as error:
            raise Unreadable(error.error.message) from None
        if not isinstance(record, dict) or not isinstance(record.get("text"), str):
            raise Unreadable(f'Line {number} needs to be an object with a "text" string.')
        given, metadata = record.get("id", record.get("_id")), record.get("metadata") or {}
        fields = {key: record.get(key) for key in ("title", "text", "url")}
        fields["id"] = f"{name}#{number}" if given is None else str(given)
        fields["metadata"] = flattened(metadata) if isinstance(metadata, dict) else metadata
        yield _document(f"Line {number},", fields)


def _document(place: str, fields: dict[str, Any]) -> Document:
    try:
        return Document.model_validate(fields)
    except ValidationError as failure:
        raise Unreadable(f"{place} {FourfoldError.invalid(failure).error.message}.") from None
