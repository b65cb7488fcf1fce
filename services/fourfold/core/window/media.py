"""What images, PDFs and audio cost. They are priced by what they show, never by their base64 text."""

import base64
import io
import math

from fourfold_schemas.base import Json

IMAGE_CAP = 4784
PATCH = 28
PDF_PAGE = 3000
UNSEEN_PAGES = 10
"""The guess for a PDF that is behind a URL or file id, or cannot be read."""
AUDIO_CHARACTERS_PER_TOKEN = 1000


def media_tokens(block: Json) -> int | None:
    """The price of a media block of either provider, or None for any other block."""
    match block:
        case {"type": "image", "source": source}:
            return _image(source.get("data", ""))
        case {"type": "image_url", "image_url": {"url": url}}:
            return _image(url.partition(";base64,")[2])
        case {"type": "document", "source": source} if source["type"] not in ("text", "content"):
            return _pdf(source.get("data", ""))
        case {"type": "file", "file": file}:
            return _pdf(file.get("file_data", "").rpartition(",")[2])
        case {"type": "input_audio", "input_audio": {"data": str(data)}}:
            return len(data) // AUDIO_CHARACTERS_PER_TOKEN + 1
    return None


def _image(data: str) -> int:
    from PIL import Image

    try:
        width, height = Image.open(io.BytesIO(base64.b64decode(data)), formats=("PNG", "JPEG", "GIF", "WEBP")).size
    except (OSError, ValueError, Image.DecompressionBombError):
        return IMAGE_CAP
    return min(IMAGE_CAP, math.ceil(width / PATCH) * math.ceil(height / PATCH))


def _pdf(data: str) -> int:
    from pypdf import PdfReader

    try:
        return PDF_PAGE * max(1, len(PdfReader(io.BytesIO(base64.b64decode(data))).pages))
    except Exception:  # A damaged file raises errors of many kinds. Judging it is the provider's job.
        return PDF_PAGE * UNSEEN_PAGES
