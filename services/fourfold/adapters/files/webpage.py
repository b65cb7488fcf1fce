"""HTML as a browser shows it, converted by markdownify."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import urljoin

from bs4 import BeautifulSoup, Tag
from bs4.dammit import EncodingDetector, UnicodeDammit
from markdownify import MarkdownConverter
from soupsieve import SelectorSyntaxError

from fourfold.adapters.files.markup import Converted, link, lowered, picture, raised, unread_pictures
from fourfold.adapters.files.plain import decoded
from fourfold.adapters.files.tables import EMPTY, Cell, in_a_cell, table
from fourfold.core.ports import Unreadable

_UNICODE = ("utf-8", "utf-16le", "utf-16be")
_NOT_CONTENT = {"title", "script", "style", "template", "nav", "datalist", "rp", "annotation"}
_BLOCKS = (
    "address aside button center details dialog fieldset figure footer form header legend main option summary".split()
)
_DISPLAY = re.compile(r"(?<![\w-])(?:display|visibility)\s*:\s*([\w-]+)", re.IGNORECASE)
_SHIFT = re.compile(r"vertical-align\s*:\s*(sup|sub)", re.IGNORECASE)
_MATH_SCRIPTS = {"msup": ["sup"], "msub": ["sub"], "msubsup": ["sub", "sup"]}
_AT_RULE_OR_COMMENT = re.compile(r"/\*.*?\*/|@[^{};]*+(?:;|\{(?:[^{}]++|\{[^{}]*+\})*+\})", re.DOTALL)
_MAX_SPAN = 1000
_NOTABLE_SHARE = 0.2
"""With more of its text hidden than this, a page may be one whose scripts show it."""


def read_html(data: bytes) -> Converted:
    page = BeautifulSoup(_source(data), "lxml", huge_tree=True)
    title = " ".join(page.title.get_text().split()) if page.title else ""
    styled, shifted = _styled(page, _DISPLAY), _styled(page, _SHIFT)
    _remove([tag for tag in page.find_all(True) if tag.name in _NOT_CONTENT])
    characters, tags = _characters(page), page.find_all(True)
    _remove([tag for tag in tags if _is_hidden(tag, styled.get(id(tag)))])
    hidden = 1 - _characters(page) / characters if characters else 0
    for tag in tags:
        tag.name = _plain_name(tag, shifted.get(id(tag)))
    converter = _Converter(page)
    for tag in reversed(page.find_all("table")):  # Inner ones first.
        converter.lay_out(tag)
    text = re.sub(r"\n{3,}", "\n\n", converter.convert_soup(page)).strip()
    warnings = unread_pictures(converter.pictures)
    if hidden > _NOTABLE_SHARE:
        warnings.append(f"{hidden:.0%} of its text is hidden, and was left out.")
    return Converted(f"# {title}\n\n{text}" if title and text and not page.h1 else text, warnings)


def _source(data: bytes) -> str:
    """Unicode, or else what it declares. Browsers take Windows-1252 for Latin-1, and where nothing is declared."""
    declared = EncodingDetector.find_declared_encoding(data, is_html=True)
    other = "windows-1252" if declared in (None, "iso-8859-1", "latin1") else declared
    page = UnicodeDammit(data, user_encodings=["utf-8", other or ""], is_html=True)
    if page.unicode_markup is None or (other == "utf-8" and page.original_encoding not in _UNICODE):
        raise Unreadable("It is not in the encoding that it declares. Save it as UTF-8.")
    return decoded(page.unicode_markup.encode())


def _characters(page: BeautifulSoup) -> int:
    return sum(map(len, page.stripped_strings))


def _remove(tags: list[Tag]) -> None:
    """A hidden cell leaves its row, as it does in a browser. The body is hidden only until a page has loaded."""
    for tag in tags:
        if tag.name not in ("html", "body"):
            tag.extract()


def _styled(page: BeautifulSoup, setting: re.Pattern[str]) -> dict[int, str]:
    """The value of one setting that the page's own style sheets give each element, by the most specific rule."""
    sheets = (tag.get_text() for tag in page("style") if "print" not in str(tag.get("media")))
    rules = [
        (selector, found[-1])
        for rule in _AT_RULE_OR_COMMENT.sub("", " ".join(sheets)).split("}")
        if (found := setting.findall(rule.partition("{")[2]))
        for selector in rule.partition("{")[0].split(",")
    ]
    styled: dict[int, str] = {}
    for selector, value in sorted(rules, key=lambda rule: (rule[0].count("#"), len(re.findall(r"[.:[]", rule[0])))):
        if styled or setting is _SHIFT or _hides(value):
            with suppress(SelectorSyntaxError, NotImplementedError):
                styled |= dict.fromkeys(map(id, page.select(selector)), value)
    return styled


def _hides(display: str) -> bool:
    return display.lower() in ("none", "hidden", "collapse")


def _is_hidden(tag: Tag, styled: str | None) -> bool:
    """A closed `details`, and what is hidden until found, are there for a reader to open."""
    if own := _DISPLAY.findall(str(tag.get("style", ""))):
        styled = next(filter(_hides, own), own[-1])
    return _hides(styled or "") or tag.get("hidden") not in (None, "until-found")


def _plain_name(tag: Tag, shifted: str | None) -> str:
    """The tag that markdownify knows, for one that only looks like it."""
    if tag.name == "span" and (shift := [*_SHIFT.findall(str(tag.get("style", ""))), shifted][0]):
        return str(shift).lower()
    if tag.parent and (scripts := _MATH_SCRIPTS.get(tag.parent.name)):
        return ["span", *scripts, "span"][min(len(tag.find_previous_siblings()), len(scripts) + 1)]
    return "div" if tag.name in _BLOCKS else tag.name


class _Converter(MarkdownConverter):
    def __init__(self, page: BeautifulSoup) -> None:
        super().__init__(
            heading_style="atx",
            bullets="-",
            escape_underscores=False,
            escape_asterisks=False,
            wrap=True,
            wrap_width=None,
        )
        self.pictures = 0
        tables = page.find_all("table")
        self._within_data = {id(inner) for outer in tables if _has_header(outer) for inner in outer.find_all("table")}
        self._base = str(page.base.get("href", "")) if page.base else ""

    def lay_out(self, tag: Tag) -> None:
        """Make a table of data into its text, and one that only arranges the page into plain blocks."""
        rows = list(_rows(tag))
        cells = [[cell for cell in row.children if isinstance(cell, Tag) and cell.name in ("td", "th")] for row in rows]
        arranges = tag.get("role") == "presentation" or (not _has_header(tag) and tag.find(["table", "h1", "h2"]))
        if arranges or not any(cells):
            for part in (tag, *rows, *(cell for row in cells for cell in row)):
                part.name = "div"
            return
        headers = 0
        while headers < len(rows) and _heads(rows[headers], cells[headers]):
            headers += 1
        grid = self._grid(cells)
        tag["data-text"] = in_a_cell(grid) if id(tag) in self._within_data else table(grid, headers)
        for row in rows:
            row.extract()

    def _grid(self, cells: list[list[Tag]]) -> list[list[Cell]]:
        places: list[dict[int, Cell]] = [{} for _ in cells]
        for at, row in enumerate(cells):
            column = 0
            for tag in row:
                tag.name = "div"
                cell = Cell(self.convert_soup(tag).strip())
                while column in places[at]:
                    column += 1
                columns = range(column, column + (_span(tag, "colspan") or 1))
                for covered in places[at : at + (_span(tag, "rowspan") or len(cells))]:
                    covered |= dict.fromkeys(columns, cell)
        width = max(
            (min(at for at in row if row[at] is cell) for row in places for cell in set(row.values())), default=0
        )
        return [[row.get(at, EMPTY) for at in range(width + 1)] for row in places]

    def convert_table(self, el: Tag, text: str, parent_tags: Any) -> str:
        return f"\n\n{text.strip()}\n\n{el['data-text']}\n\n"

    def convert_sup(self, el: Tag, text: str, parent_tags: Any) -> str:
        return raised(text)

    def convert_sub(self, el: Tag, text: str, parent_tags: Any) -> str:
        return lowered(text)

    def convert_mfrac(self, el: Tag, text: str, parent_tags: Any) -> str:
        return "/".join(f"({self.convert_soup(part)})" for part in el.find_all(True, recursive=False))

    def convert_msqrt(self, el: Tag, text: str, parent_tags: Any) -> str:
        return f"√({text})"

    def convert_iframe(self, el: Tag, text: str, parent_tags: Any) -> str:
        return link(f"Embedded: {el.get('title', 'a page')}", str(el["src"])) if el.get("src") else ""

    def convert_rt(self, el: Tag, text: str, parent_tags: Any) -> str:
        return f"({text})"

    def convert_a(self, el: Tag, text: str, parent_tags: Any) -> str:
        target = str(el.get("href", ""))
        with suppress(ValueError):
            target = target if target.startswith("#") else urljoin(self._base, target)
        if "\n\n" in text.strip():  # A whole card that is a link keeps its paragraphs.
            return text + link("link", target) * target.startswith(("http", "/"))
        return text if "pre" in parent_tags else link(text, target)

    def convert_img(self, el: Tag, text: str, parent_tags: Any) -> str:
        self.pictures += not el.has_attr("alt")  # An empty one marks an ornament.
        return picture(str(el.get("alt", "")))

    def convert_input(self, el: Tag, text: str, parent_tags: Any) -> str:
        kind = str(el.get("type", "")).lower()
        if kind in ("checkbox", "radio"):
            return "☒ " if el.has_attr("checked") else "☐ "
        return "" if kind in ("hidden", "password") or not el.get("value") else f" [{el['value']}] "

    def convert_strike(self, el: Tag, text: str, parent_tags: Any) -> str:
        return f"~~{text}~~"


def _rows(tag: Tag) -> Iterator[Tag]:
    """Its own rows, wherever they are wrapped. Those of inner tables are gone by now."""
    return iter(sorted(tag.find_all("tr"), key=lambda row: row.parent is not None and row.parent.name == "tfoot"))


def _has_header(tag: Tag) -> bool:
    return any(cell.find_parent("table") is tag for cell in tag.find_all("th", limit=1))


def _heads(row: Tag, cells: list[Tag]) -> bool:
    in_head = row.parent is not None and row.parent.name == "thead"
    labels_rows_below = all(_span(cell, "rowspan") > 1 for cell in cells)
    return in_head or (
        not labels_rows_below and all(cell.name == "th" or not cell.get_text(strip=True) for cell in cells)
    )


def _span(tag: Tag, name: str) -> int:
    digits = re.match(r"\s*(\d{1,9})", str(tag.get(name, "")))
    return min(int(digits[1]), _MAX_SPAN) if digits else 1
