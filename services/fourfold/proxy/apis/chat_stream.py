"""A streamed reply of Chat Completions."""

from collections import defaultdict
from collections.abc import Collection

from fourfold.core.window.frame import tool_name
from fourfold_schemas.base import Json

_WHOLE = ("role", "id", "type", "name")
"""Fields that some servers repeat in every chunk. All other text comes in pieces."""


class _Pieces:
    """An object that arrives as deltas."""

    def __init__(self) -> None:
        self._fields: Json = {}
        self._texts: defaultdict[str, list[str]] = defaultdict(list)
        self._inner: defaultdict[str, _Pieces] = defaultdict(_Pieces)

    def add(self, delta: Json) -> None:
        for name, value in delta.items():
            if isinstance(value, dict):
                self._inner[name].add(value)
            elif isinstance(value, list):
                self._fields.setdefault(name, []).extend(value)
            elif isinstance(value, str) and name not in _WHOLE:
                self._texts[name].append(value)
            elif value not in (None, ""):
                self._fields.setdefault(name, value)

    def joined(self) -> Json:
        texts = {name: "".join(pieces) for name, pieces in self._texts.items()}
        return self._fields | texts | {name: inner.joined() for name, inner in self._inner.items()}


class ChatStream:
    """Builds the first choice from its chunks, and decides what the client sees of each.

    `id` is that of the stream which the client is already reading, and `gap` parts this reply's text from what it has.
    """

    def __init__(self, own: Collection[str], id: str | None, gap: str) -> None:
        self._own, self._gap, self._follows, self.id = own, gap, id is not None, id
        self._message = _Pieces()
        self._calls: dict[object, _Pieces] = {}
        self._places: dict[object, int] = {}
        self._usage: Json | None = None
        self.finish_reason: str | None = None
        self.ending: list[Json] = []
        """The chunks with the finish reason and the usage, which wait until it is known that no reply follows."""

    def take(self, chunk: Json) -> Json | None:
        self.id = self.id or chunk.get("id") or None
        chunk = chunk | {"id": self.id} if self._follows else chunk
        self._usage = chunk.get("usage") or self._usage
        choices = chunk.get("choices") or []
        first = next((choice for choice in choices if not choice.get("index")), None)
        if first is None:
            if choices or not chunk.get("usage"):
                return chunk
            self.ending.append(chunk)
            return None
        delta = first.get("delta") or {}
        shown, others = self._shown(delta), [choice for choice in choices if choice is not first]
        if first.get("finish_reason") or (self.finish_reason and not any(delta.values())):
            self.finish_reason = first.get("finish_reason") or self.finish_reason
            self.ending.append(chunk | {"choices": [first | {"delta": {}, "logprobs": None}]})
            chunk, first = chunk | {"usage": None}, first | {"finish_reason": None}
        elif shown == delta:
            return chunk
        return chunk | {"choices": [first | {"delta": shown}, *others]} if others or any(shown.values()) else None

    def reply(self) -> Json:
        calls = [{"type": "function"} | call.joined() for call in self._calls.values()]
        message = self._message.joined() | {"tool_calls": calls}
        return {"choices": [{"message": message, "finish_reason": self.finish_reason}], "usage": self._usage}

    def _shown(self, delta: Json) -> Json:
        shown = {name: value for name, value in delta.items() if name != "tool_calls"}
        self._message.add(shown)
        if self._follows:
            shown.pop("role", None)
        if self._gap and isinstance(shown.get("content"), str) and shown["content"]:
            shown["content"], self._gap = self._gap + shown["content"], ""
        calls = [call for call in map(self._call, delta.get("tool_calls") or ()) if call]
        return shown | ({"tool_calls": calls} if calls else {})

    def _call(self, delta: Json) -> Json | None:
        """A call's first delta has its name. Gemini numbers no call, and sends each one whole."""
        key = delta.get("index")
        if key is None:
            key = delta.get("id") or next(reversed(self._calls), 0)
        if key not in self._calls:
            self._calls[key] = _Pieces()
            if tool_name(delta) not in self._own:
                self._places[key] = len(self._places)
        self._calls[key].add({name: value for name, value in delta.items() if name != "index"})
        return delta | {"index": self._places[key]} if key in self._places else None
