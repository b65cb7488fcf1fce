"""A streamed reply of the Messages API."""

from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress

from fourfold.core.text.json_reader import read_json
from fourfold_schemas.base import Json
from fourfold_schemas.blocks import CallBlock
from fourfold_schemas.errors import FourfoldError


def is_own_call(block: Json, own: Collection[str]) -> bool:
    return CallBlock.matches(block) and CallBlock(block).name in own


class Streamed:
    """Builds a message from its events, and decides what the client sees of each.

    `shown` blocks of earlier replies have reached the client, which takes this reply for more of the same message.
    """

    def __init__(self, own: Collection[str], shown: int, started: bool) -> None:
        self._own, self._next, self._started = own, shown, started
        self._places: dict[int, int] = {}
        self._blocks: dict[int, Json] = {}
        self._pieces: defaultdict[tuple[int, str], list[str]] = defaultdict(list)
        self._message: Json = {}
        self.ending: Json = {"type": "message_delta", "delta": {}}
        """The closing `message_delta`, which waits until it is known that no reply follows."""
        self.stopped = False

    def take(self, event: Json) -> Json | None:
        """The event for the client, if any. It is the same object if nothing in it changed."""
        match event.get("type"):
            case "message_start":
                self._message = dict(event["message"])
                return None if self._started else event
            case "message_delta":
                self.ending = self.ending | event | {"delta": self.ending["delta"] | event["delta"]}
                return None
            case "message_stop":
                self.stopped = True
                return None
            case "content_block_start":
                block = self._blocks[event["index"]] = dict(event["content_block"])
                if not is_own_call(block, self._own):
                    self._places[event["index"]], self._next = self._next, self._next + 1
            case "content_block_delta":
                self._extend(event["index"], event["delta"])
            case "content_block_stop":
                pass
            case _:
                return event
        place = self._places.get(event["index"])
        if event.get("incomplete"):
            self._discard(event["index"])
        return None if place is None else event if place == event["index"] else event | {"index": place}

    def message(self) -> Json:
        for (index, field), pieces in self._pieces.items():
            block, text = self._blocks[index], "".join(pieces)
            if field != "partial_json":
                block[field] = (block.get(field) or "") + text
            elif text:
                with suppress(FourfoldError):  # A call that was cut off by `max_tokens`.
                    block["input"] = read_json(text.encode())
        late = {name: count for name, count in (self.ending.get("usage") or {}).items() if count is not None}
        message: Json = self._message | self.ending["delta"]
        return message | {
            "content": list(self._blocks.values()),
            "usage": (self._message.get("usage") or {}) | late,
            "context_management": self.ending.get("context_management"),
        }

    def _discard(self, index: int) -> None:
        """An incomplete block is no part of the message, for the client or for us, and the next one takes its place."""
        del self._blocks[index]
        self._next -= self._places.pop(index, None) is not None
        for key in [key for key in self._pieces if key[0] == index]:
            del self._pieces[key]

    def _extend(self, index: int, delta: Json) -> None:
        block = self._blocks[index]
        for field, value in delta.items():
            if field == "citation":
                block["citations"] = [*(block.get("citations") or ()), value]
            elif field != "type" and isinstance(value, str):
                self._pieces[index, field].append(value)
