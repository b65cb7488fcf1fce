"""What images, PDFs and audio cost. They are priced by what they show, never by their base64 text."""

import base64
import io
import math
from typing import Literal, NamedTuple

from fourfold_schemas.base import Json

IMAGE_CAP = 4784
PATCH = 28
PDF_PAGE = 3000
UNSEEN_PDF = 10 * PDF_PAGE
"""The guess for a PDF that is behind a URL or file id, or cannot be read, until reported usage corrects it."""
AUDIO_CHARACTERS_PER_TOKEN = 1000


class Medium(NamedTuple):
    kind: Literal["image", "PDF", "audio"]
    data: str
    """In base64. Empty if it is behind a URL or file id."""


def medium_of(block: Json) -> Medium | None:
    """What a media block of either provider holds, or None for any other block."""
    match block:
        case {"type": "image", "source": dict(source)}:
            return Medium("image", str(source.get("data", "")))
        case {"type": "image_url", "image_url": {"url": str(url)}}:
            return Medium("image", url.partition(";base64,")[2])
        case {"type": "document", "source": dict(source)} if source.get("type") not in ("text", "content"):
            return Medium("PDF", str(source.get("data", "")))
        case {"type": "file", "file": dict(file)}:
            return Medium("PDF", str(file.get("file_data", "")).rpartition(",")[2])
        case {"type": "image_generation_call", "result": str(data)}:
            return Medium("image", data)
        case {"type": "input_audio", "input_audio": {"data": str(data)}}:
            return Medium("audio", data)
    return None


def is_unseen_pdf(block: Json) -> bool:
    return medium_of(block) == ("PDF", "")


def media_tokens(block: Json) -> int | None:
    """The price of a media block, or None for any other block."""
    match medium_of(block):
        case ("image", data):
            size = image_size(data)
            return min(IMAGE_CAP, math.ceil(size[0] / PATCH) * math.ceil(size[1] / PATCH)) if size else IMAGE_CAP
        case ("PDF", data):
            return PDF_PAGE * pdf_pages(data) or UNSEEN_PDF
        case ("audio", data):
            return len(data) // AUDIO_CHARACTERS_PER_TOKEN + 1
    return None


def image_size(data: str) -> tuple[int, int] | None:
    from PIL import Image

    try:
        return Image.open(io.BytesIO(base64.b64decode(data)), formats=("PNG", "JPEG", "GIF", "WEBP")).size
    except (OSError, ValueError, Image.DecompressionBombError):
        return None


def pdf_pages(data: str) -> int:
    """0 for one that cannot be read."""
    from pypdf import PdfReader

    try:
        return max(1, len(PdfReader(io.BytesIO(base64.b64decode(data))).pages))
    except Exception:  # A damaged file raises errors of many kinds. Judging it is the provider's job.
        return 0
