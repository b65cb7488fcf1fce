"""Text and Markdown, with its front matter."""

import json
import re
import tomllib
from collections.abc import Mapping
from datetime import date, time
from typing import Any

import yaml

from fourfold.adapters.files.markup import Converted
from fourfold.core.ports import Unreadable

_FRONT_MATTER = re.compile(
    r"\s*(---|\+\+\+)[ \t]*\n((?:[ \t]*(?:#.*)?\n)*+[ \t]*[\w\"'][\w\"' .-]*[:=](?s:.*?))^(?:\1|\.\.\.)[ \t]*$\n*", re.M
)


def decoded(data: bytes) -> str:
    """No other encoding is guessed at: a short file in one is as likely to be in another."""
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError:
        raise Unreadable("It is not Unicode text. Save it as UTF-8, which a spreadsheet calls CSV UTF-8.") from None
    if "\0" in text:
        raise Unreadable("It holds binary data, not text.")
    return re.sub(r"\r\n?", "\n", text).lstrip("\ufeff")


def read_text(data: bytes) -> Converted:
    return Converted(decoded(data))


def read_markdown(data: bytes) -> Converted:
    """Front matter gives the title, the link and the metadata, and is no part of the text."""
    text = decoded(data)
    if not (front := _FRONT_MATTER.match(text)):
        return Converted(text)
    try:
        given = tomllib.loads(front[2]) if front[1] == "+++" else _value(yaml.compose(front[2], yaml.BaseLoader))
    except (yaml.MarkedYAMLError, tomllib.TOMLDecodeError) as error:
        mark = getattr(error, "problem_mark", None)
        place = f"line {mark.line + text.count(chr(10), 0, front.start(2)) + 1}" if mark else error
        raise Unreadable(f"Its front matter is not valid ({place}). Put a value with a colon in quotes.") from None
    if not isinstance(given, dict):
        return Converted(text)
    own = {key.lower(): given.pop(key) for key in list(given) if key.lower() in ("title", "url")}
    nested = given.pop("metadata") if isinstance(given.get("metadata"), dict) else {}
    fields = {key: str(value) for key, value in own.items() if value is not None}
    return Converted(text[front.end() :], fields=fields | {"metadata": flattened(given | nested)})


def flattened(given: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested keys are joined with dots. Nulls, and objects in a list, are nothing that a filter could ask for."""
    flat: dict[str, Any] = {}
    for key, value in given.items():
        if isinstance(value, dict):
            flat |= flattened(value, f"{prefix}{key}.")
        elif isinstance(value, list):
            flat[prefix + key] = [_scalar(one) for one in value if not isinstance(one, dict | list | None)]
        elif value is not None:
            flat[prefix + key] = _scalar(value)
    return flat


def _scalar(value: object) -> object:
    return value.isoformat() if isinstance(value, date | time) else value


def _value(node: yaml.Node | None) -> Any:
    """As it was typed: YAML's own rules would make `false` of the country NO, and 1.1 of version 1.10."""
    if isinstance(node, yaml.MappingNode):
        pairs = {str(key.value): _value(value) for key, value in node.value}
        if len(pairs) < len(node.value):
            raise Unreadable("Its front matter gives a key twice. Give several values as a list.")
        return pairs
    if isinstance(node, yaml.SequenceNode):
        return [_value(item) for item in node.value]
    if not isinstance(node, yaml.ScalarNode) or node.style:
        return node and node.value
    if re.fullmatch(r"0|-?[1-9]\d{0,14}", node.value):
        return int(node.value)
    if re.fullmatch(r"-?(?:0|[1-9]\d{0,6})\.\d{0,3}[1-9]", node.value):
        return float(node.value)
    return {"true": True, "false": False, "null": None, "~": None, "": None}.get(node.value.lower(), node.value)
