"""An Office file changed to say what it shows, where anydoc would read it otherwise.

Hidden text and slides and deleted rows go, symbols and raised text are spelt out, and a cell's link joins its value.
"""

import io
import re
import zipfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby, takewhile

from lxml import etree
from lxml.etree import _Element as Element

from fourfold.adapters.files.markup import link, lowered, raised
from fourfold.core.ports import Unreadable

MAX_UNPACKED_BYTES = 128 * 2**20
"""Of the XML. Pictures and fonts are never unpacked."""

_MARKS: dict[str | None, Callable[[str], str]] = {"superscript": raised, "subscript": lowered}
_SEEN = ("{*}t", "{*}br", "{*}tab")
_CONTROLS = ("sdt", "sdtContent", "customXml")
_SYMBOLS = {
    "Symbol": dict(
        zip(
            "abgdezhqiklmnxoprstufcywDGLPSFW£³±´¸°¹»¥®¬·Ö-",
            "αβγδεζηθικλμνξοπρστυφχψωΔΓΛΠΣΦΩ≤≥±×÷°≠≈∞→←•√−",
            strict=True,
        )
    ),
    "Wingdings": dict(zip("üûþýo¨qàèß§l", "✓✗☑☒☐☐☐→→←▪●", strict=True)),
}
"""These fonts draw other signs than their characters' codes say."""
_OLD_FORMAT = b"\xd0\xcf\x11\xe0"


@dataclass
class ShownPackage:
    parts: dict[str, bytes]
    margins: list[str] = field(default_factory=list)
    """The text of page headers and footers."""
    warnings: list[str] = field(default_factory=list)


def as_shown(data: bytes) -> ShownPackage:
    if data.startswith(_OLD_FORMAT):
        raise Unreadable("It needs a password, or is in an older format. Save a copy without one, in today's format.")
    package = _Package(zipfile.ZipFile(io.BytesIO(data)))
    parts = {name: package.part(name) for name in package.archive.namelist()}
    return ShownPackage(parts, list(package.margins), list(package.warnings))


class _Package:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        if sum(part.file_size for part in archive.infolist() if _is_xml(part.filename)) > MAX_UNPACKED_BYTES:
            raise Unreadable(f"It unpacks to more than {MAX_UNPACKED_BYTES >> 20} MB. Split it.")
        self.archive = archive
        self.margins: dict[str, None] = {}
        self.warnings: dict[str, None] = {}

    def part(self, name: str) -> bytes:
        data = self.archive.read(name) if _is_xml(name) else b""
        if re.fullmatch(r"word/(document|footnotes|endnotes|header|footer)\d*\.xml", name):
            self._word(root := _parsed(data))
        elif re.fullmatch(r"ppt/(slides|notesSlides)/[^/]+\.xml", name):
            self._slide(root := _parsed(data), name)
        elif name.startswith("xl/") and re.search(
            rb"vertAlign|hyperlink |HYPERLINK|(?:f>|<f [^>]*/>)\s*<(?:/|v ?/>|v></)", data
        ):
            self._sheet(root := _parsed(data), name)
        else:
            return data
        return etree.tostring(root)

    def _word(self, root: Element) -> None:
        for run in list(root.iter("{*}r")):
            if self._setting(run, "vanish") not in (None, "0", "false", "off"):
                run.clear()
        _mark(root, lambda run: self._setting(run, "vertAlign"))
        for sign in list(root.iter("{*}noBreakHyphen", "{*}sym")):
            font, code = _attribute(sign, "font"), int(_attribute(sign, "char") or "2D", 16)
            text = _SYMBOLS[font].get(chr(code % 0xF000), "\ufffd") if font in _SYMBOLS else chr(code)
            sign.tag, sign.text = etree.QName(etree.QName(sign).namespace, "t").text, text
        for row in list(root.iter("{*}tr")):
            if row.find("{*}trPr/{*}del") is not None and (parent := row.getparent()) is not None:
                parent.remove(row)
        for part in list(root.iter("{*}tr", "{*}tc")):  # Out of any content control, in which anydoc would miss it.
            controls = list(takewhile(lambda one: etree.QName(one).localname in _CONTROLS, part.iterancestors()))
            if controls:
                controls[-1].addprevious(part)
        if (kind := etree.QName(root).localname) in ("hdr", "ftr"):
            lines = dict.fromkeys(_text(paragraph).strip() for paragraph in root.iter("{*}p"))
            if re.search(r"[^\W\d]", text := " ".join(filter(None, lines))):
                self.margins[f"Page {'header' if kind == 'hdr' else 'footer'}: {text}"] = None
        if root.find(".//{*}altChunk") is not None:
            self.warnings["An embedded document was not read."] = None
        if root.find(".//{*}commentReference") is not None:
            self.warnings["Comments were left out."] = None

    def _setting(self, run: Element, name: str) -> str | None:
        """A run's own, or else that of its style, or of its paragraph's."""
        if (own := run.find(f"{{*}}rPr/{{*}}{name}")) is not None:
            return _attribute(own, "val") or "on"
        if styles := self._styles[name]:
            paragraph = next(run.iterancestors("{*}p"), run)
            for named in (run.find("{*}rPr/{*}rStyle"), paragraph.find("{*}pPr/{*}pStyle")):
                if value := styles.get(_attribute(named, "val")):
                    return value
        return None

    @cached_property
    def _styles(self) -> dict[str, dict[str, str]]:
        styles = {_attribute(style, "styleId"): style for style in self._elements("word/styles.xml", "style")}
        found: dict[str, dict[str, str]] = {"vanish": {}, "vertAlign": {}}
        for name, values in found.items():
            for id in styles:
                at, seen = id, set()
                while at in styles and at not in seen and id not in values:
                    seen.add(at)
                    if (setting := styles[at].find(f"{{*}}rPr/{{*}}{name}")) is not None:
                        values[id] = _attribute(setting, "val") or "on"
                    at = _attribute(styles[at].find("{*}basedOn"), "val")
        return found

    def _slide(self, root: Element, name: str) -> None:
        slides = [to.rpartition("/")[2] for to in self._targets(name).values() if "/slides/" in to]
        owners = [_parsed(self.archive.read(f"ppt/slides/{one}")) for one in slides] if "notes" in name else [root]
        is_hidden = any(owner.get("show") in ("0", "false") for owner in owners)
        for label in list(root.iter("{*}cNvPr")):
            shape = next(iter(label.xpath("../..")), None)
            if shape is not None and (is_hidden or label.get("hidden") in ("1", "true")):
                shape.clear()
        _mark(root, _baseline)

    def _sheet(self, root: Element, name: str) -> None:
        _mark(root, lambda run: _attribute(run.find("{*}rPr/{*}vertAlign"), "val"))
        targets = self._targets(name)
        links = {one.get("ref"): targets.get(_attribute(one, "id"), "") for one in root.iter("{*}hyperlink")}
        for cell in root.iter("{*}c"):
            formula, value, kind = cell.findtext("{*}f"), cell.findtext("{*}v"), cell.get("t")
            if formula is not None and not value and kind != "str":
                self.warnings["Formulas without a saved value were left empty. Open and save it in a spreadsheet."] = (
                    None
                )
            called = re.match(r'HYPERLINK\("([^"]+)"\s*[,)]', formula or "")
            if (target := called[1] if called else links.get(cell.get("r"))) and kind in ("s", "str", "inlineStr"):
                text = self._strings[int(value or 0)] if kind == "s" else value or _text(cell)
                space = etree.QName(cell).namespace
                cell[:], cell.attrib["t"] = [], "inlineStr"
                etree.SubElement(etree.SubElement(cell, f"{{{space}}}is"), f"{{{space}}}t").text = link(text, target)

    @cached_property
    def _strings(self) -> list[str]:
        return [_text(one) for one in self._elements("xl/sharedStrings.xml", "si")]

    def _targets(self, name: str) -> dict[str, str]:
        folder, _, file = name.rpartition("/")
        related = self._elements(f"{folder}/_rels/{file}.rels", "Relationship")
        return {one.get("Id", ""): one.get("Target", "") for one in related}

    def _elements(self, name: str, tag: str) -> Iterable[Element]:
        return _parsed(self.archive.read(name)).iter(f"{{*}}{tag}") if name in self.archive.namelist() else ()


def _mark(root: Element, position: Callable[[Element], str | None]) -> None:
    """Neighbouring runs in one position get one mark: an editor may split them anywhere."""
    for parent in {run.getparent() for run in root.iter("{*}r")}:
        shown = [] if parent is None else [one for one in parent if next(one.iter(*_SEEN), None) is not None]
        for where, group in groupby(shown, lambda one: None if one.find("{*}t") is None else position(one)):
            if mark := _MARKS.get(where):
                first, *rest = texts = [text for run in group for text in run.iterchildren("{*}t")]
                first.text = mark("".join(text.text or "" for text in texts))
                first.set("{http://www.w3.org/XML/1998/namespace}space", "preserve")
                for text in rest:
                    text.text = ""


def _baseline(run: Element) -> str | None:
    shift = _attribute(run.find("{*}rPr"), "baseline").strip("0%")
    return ("subscript" if shift.startswith("-") else "superscript") if shift else None


def _attribute(element: Element | None, name: str) -> str:
    """In any namespace, since strict files have their own."""
    pairs = () if element is None else element.items()
    return next((value for key, value in pairs if key.rpartition("}")[2] == name), "")


def _text(element: Element) -> str:
    return "".join(" " if part.text is None else part.text for part in element.iter("{*}t", "{*}tab"))


def _is_xml(name: str) -> bool:
    return name.lower().endswith((".xml", ".rels", ".vml"))


def _parsed(data: bytes) -> Element:
    try:
        return etree.fromstring(data, etree.XMLParser(resolve_entities=False, huge_tree=True))
    except etree.XMLSyntaxError as error:
        raise MemoryError if error.code == etree.ErrorTypes.ERR_NO_MEMORY else error from None
