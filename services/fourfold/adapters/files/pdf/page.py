"""What one page shows, as PDFium reads it. Places are in points from the top left, with the text upright."""

import cmath
import ctypes
import math
from bisect import bisect
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import pypdfium2 as pdfium
import pypdfium2.raw as raw

_HYPHEN_AT_LINE_END = (2, 0xFFFE)
_CHOICES = (raw.FPDF_FORMFIELD_CHECKBOX, raw.FPDF_FORMFIELD_RADIOBUTTON)
_TILT = 0.3
"""Radians. The text of a crooked scan is tilted less."""
_RULE_WIDTH = 3
"""A filled shape that is thinner than this is a line."""


class Box(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float

    def holds(self, x: float, y: float) -> bool:
        return self.left <= x <= self.right and self.top <= y <= self.bottom

    @property
    def area(self) -> float:
        return (self.right - self.left) * (self.bottom - self.top)


@dataclass(slots=True)
class Word:
    """Characters in one font on one baseline, with no space among them."""

    text: str
    left: float
    right: float
    baseline: float
    size: float
    spaced: bool = True
    """A space or a line's end comes before it."""
    target: str = ""

    @property
    def middle(self) -> tuple[float, float]:
        return (self.left + self.right) / 2, self.baseline - self.size / 3


class Field(NamedTuple):
    name: str
    value: str
    box: Box


class Page:
    def __init__(self, page: pdfium.PdfPage, form: Any) -> None:
        self._page, self._form, self._text = page, form, page.get_textpage()
        count = self._text.count_chars()
        angles = (raw.FPDFText_GetCharAngle(self._text, at) for at in range(0, count, count // 40 + 1))
        turns = Counter(round(angle / (math.pi / 2)) % 4 for angle in angles).most_common(1)
        self._turn = (1 + 0j, 1j, -1 + 0j, -1j)[turns[0][0] if turns else 0]
        self.box = self._box(*page.get_bbox())
        self.pictures: list[Box] = []
        self.rules: list[Box] = []
        self._shapes: list[Box] = []
        self._draw(None, pdfium.PdfMatrix(), 0)
        self.is_scan = sum(picture.area for picture in self.pictures) > self.box.area / 2
        self.has_drawings = len(self._shapes) > 50
        self.aside = ""
        """Text that runs in another direction than the rest, such as a watermark."""
        self.words = list(self._words(count))
        self._strike()
        self.fields = list(self._annotations())

    def _place(self, x: float, y: float) -> tuple[float, float]:
        turned = complex(x, y) * self._turn
        return turned.real, -turned.imag

    def _box(self, left: float, bottom: float, right: float, top: float) -> Box:
        (x0, y0), (x1, y1) = self._place(left, top), self._place(right, bottom)
        return Box(min(x0, x1), min(y0, y1), max(x0, x1), max(y0, y1))

    def _words(self, count: int) -> Iterator[Word]:
        """Two calls for each character, and the rest once a word, keep a page to milliseconds."""
        text, rect, upright = self._text.raw, raw.FS_RECTF(), self._turn.imag == 0
        codes: list[int] = []
        first, spaced, band, low, high = 0, True, (0.0, 0.0), 0.0, 0.0
        for at in range(count + 1):
            code = raw.FPDFText_GetUnicode(text, at) if at < count else 32
            if not (is_space := code in (32, 13, 10, 9, 160)):
                raw.FPDFText_GetLooseCharBox(text, at, rect)
            across, along = (rect.bottom, rect.top), (rect.left, rect.right)
            if not upright:
                across, along = along, across
            drift = (band[1] - band[0]) / 8
            moved = abs(across[0] - band[0]) > drift or abs(across[1] - band[1]) > drift
            if codes and (is_space or moved or along[0] - high > 8 * drift or low - along[1] > 8 * drift):
                box = self._box(low, band[0], high, band[1]) if upright else self._box(band[0], low, band[1], high)
                if word := self._word(first, codes, box, spaced):
                    yield word
                codes, spaced = [], False
            if is_space:
                spaced = True
            else:
                if not codes:
                    first, band, (low, high) = at, across, along
                codes.append(code)
                low, high = min(low, along[0]), max(high, along[1])

    def _word(self, at: int, codes: list[int], box: Box, spaced: bool) -> Word | None:
        x, y, matrix = ctypes.c_double(), ctypes.c_double(), raw.FS_MATRIX()
        raw.FPDFText_GetCharOrigin(self._text, at, x, y)
        raw.FPDFText_GetMatrix(self._text, at, matrix)
        size = abs(raw.FPDFText_GetFontSize(self._text, at)) * math.hypot(matrix.c, matrix.d)
        letters = (
            "\xad" if code in _HYPHEN_AT_LINE_END else chr(code if 32 < code <= 0x10FFFF else 0xFFFD) for code in codes
        )
        text = "".join(letters).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        word = Word(text, box.left, box.right, self._place(x.value, y.value)[1], size or 1, spaced)
        if not self._shows(at, word):
            return None
        if abs(cmath.phase(complex(matrix.a, matrix.b) * self._turn)) % math.pi > _TILT:
            self.aside += " " * spaced + text
            return None
        return word

    def _shows(self, at: int, word: Word) -> bool:
        """Invisible text over a picture is what OCR made of it."""
        if not self.box.holds(*word.middle):
            return False
        mode = raw.FPDFTextObj_GetTextRenderMode(raw.FPDFText_GetTextObject(self._text, at))
        if mode == raw.FPDF_TEXTRENDERMODE_INVISIBLE:
            return any(picture.holds(*word.middle) for picture in self.pictures)
        if mode == raw.FPDF_TEXTRENDERMODE_FILL and _is_white(raw.FPDFText_GetFillColor, self._text, at):
            return any(shape.holds(*word.middle) for shape in (*self.pictures, *self._shapes))
        return True

    def _draw(self, form: Any, outer: pdfium.PdfMatrix, depth: int) -> None:
        """Find the pictures, shapes and straight lines of the page, or of a form object in it."""
        holder, count, get = self._page, raw.FPDFPage_CountObjects, raw.FPDFPage_GetObject
        if form is not None:
            holder, count, get = form, raw.FPDFFormObj_CountObjects, raw.FPDFFormObj_GetObject
        for one in (get(holder, at) for at in range(count(holder))):
            if (kind := raw.FPDFPageObj_GetType(one)) == raw.FPDF_PAGEOBJ_TEXT:
                continue
            own, bounds = raw.FS_MATRIX(), [ctypes.c_float() for _ in range(4)]
            raw.FPDFPageObj_GetMatrix(one, own)
            raw.FPDFPageObj_GetBounds(one, *bounds)
            matrix = pdfium.PdfMatrix.from_raw(own).multiply(outer)
            box = self._box(*outer.on_rect(*(bound.value for bound in bounds)))
            if kind == raw.FPDF_PAGEOBJ_IMAGE:
                self.pictures.append(box)
            elif kind == raw.FPDF_PAGEOBJ_FORM and depth < 8:
                self._draw(one, matrix, depth + 1)
            elif kind == raw.FPDF_PAGEOBJ_PATH:
                self._trace(one, matrix, box)
            else:
                self._shapes.append(box)

    def _trace(self, path: Any, matrix: pdfium.PdfMatrix, box: Box) -> None:
        fills, strokes = ctypes.c_int(), ctypes.c_int()
        raw.FPDFPath_GetDrawMode(path, fills, strokes)
        if fills.value and not _is_white(raw.FPDFPageObj_GetFillColor, path):
            self._shapes.append(box)
            if min(box.right - box.left, box.bottom - box.top) < _RULE_WIDTH:
                self.rules.append(box)
        x, y, last = ctypes.c_float(), ctypes.c_float(), (0.0, 0.0)
        for at in range(raw.FPDFPath_CountSegments(path) if strokes.value else 0):
            segment = raw.FPDFPath_GetPathSegment(path, at)
            raw.FPDFPathSegment_GetPoint(segment, x, y)
            point = matrix.on_point(x.value, y.value)
            is_level = min(abs(point[0] - last[0]), abs(point[1] - last[1])) < 1
            if is_level and raw.FPDFPathSegment_GetType(segment) == raw.FPDF_SEGMENT_LINETO:
                self.rules.append(self._box(*last, *point))
            last = point

    def _strike(self) -> None:
        """A price with a line through it is not the price."""
        level = sorted((rule for rule in self.rules if rule.bottom - rule.top < _RULE_WIDTH), key=lambda rule: rule.top)
        tops = [rule.top for rule in level]
        for word in self.words if level else ():
            first, last = (bisect(tops, word.baseline - word.size * height) for height in (0.5, 0.17))
            if any(rule.left - 1 < word.left and word.right < rule.right + word.size / 2 for rule in level[first:last]):
                word.text = f"~~{word.text}~~"

    def _annotations(self) -> Iterator[Field]:
        """Form fields, and text that was typed onto the page. Links are noted on their words."""
        for at in range(raw.FPDFPage_GetAnnotCount(self._page)):
            one, rect = raw.FPDFPage_GetAnnot(self._page, at), raw.FS_RECTF()
            raw.FPDFAnnot_GetRect(one, rect)
            box, kind = self._box(rect.left, rect.bottom, rect.right, rect.top), raw.FPDFAnnot_GetSubtype(one)
            if kind == raw.FPDF_ANNOT_LINK:
                self._link(raw.FPDFLink_GetAction(raw.FPDFAnnot_GetLink(one)), box)
            elif raw.FPDFAnnot_GetFlags(one) & (raw.FPDF_ANNOT_FLAG_HIDDEN | raw.FPDF_ANNOT_FLAG_NOVIEW):
                pass
            elif kind == raw.FPDF_ANNOT_FREETEXT:
                yield Field("Note", f"[{_wide(raw.FPDFAnnot_GetStringValue, one, b'Contents')}]", box)
            elif kind == raw.FPDF_ANNOT_WIDGET:
                yield Field(_wide(raw.FPDFAnnot_GetFormFieldName, self._form, one), self._value(one), box)
            raw.FPDFPage_CloseAnnot(one)

    def _value(self, widget: Any) -> str:
        if raw.FPDFAnnot_GetFormFieldType(self._form, widget) in _CHOICES:
            return "☒" if raw.FPDFAnnot_IsChecked(self._form, widget) else "☐"
        value = _wide(raw.FPDFAnnot_GetFormFieldValue, self._form, widget)
        return f"[{value or _wide(raw.FPDFAnnot_GetStringValue, widget, b'V')}]"

    def _link(self, action: Any, box: Box) -> None:
        buffer = ctypes.create_string_buffer(4096)
        raw.FPDFAction_GetURIPath(self._page.pdf, action, buffer, len(buffer))
        for word in self.words if buffer.value else ():
            if box.holds(*word.middle):
                word.target = buffer.value.decode(errors="replace")


def _is_white(get_colour: Any, *of: Any) -> bool:
    channels = [ctypes.c_uint() for _ in range(4)]
    return bool(get_colour(*of, *channels)) and min(channel.value for channel in channels[:3]) >= 250


def _wide(get: Any, *of: Any) -> str:
    """One of PDFium's UTF-16 strings, on one line."""
    buffer = ctypes.create_string_buffer(size := get(*of, None, 0))
    get(*of, ctypes.cast(buffer, ctypes.POINTER(raw.FPDF_WCHAR)), size)
    return " ".join(buffer.raw.decode("utf-16-le", "replace").rstrip("\0").split())
