"""OpenAI's Responses API. Each item is a message, so one reply is several."""

from collections.abc import Sequence
from itertools import groupby, islice, takewhile

from pydantic import Field, StrictInt

from fourfold.core.window.calibration import is_one_request
from fourfold.core.window.formats import responses_items as items
from fourfold.proxy.apis.base import Asked, Relay, Round, summed, usage_of
from fourfold.proxy.apis.openai import (
    OpenAIApi,
    OpenAIBody,
    around,
    cost_of,
    leading_instructions,
    needs_of,
    refuse,
    totals,
    without_calls,
)
from fourfold_schemas.base import Json
from fourfold_schemas.blocks import CallBlock, TextBlock
from fourfold_schemas.errors import FourfoldError
from fourfold_schemas.handover import NoteCost
from fourfold_schemas.messages import ROLES, check_published
from fourfold_schemas.turns import MAX_MESSAGES

_COUNTS = ("input_tokens", "output_tokens")
_KEPT_THERE = "It stands for history that the provider keeps, which Fourfold cannot shorten."
_REFUSED = {
    "previous_response_id": f"{_KEPT_THERE} Leave it out, and send the whole history in input.",
    "conversation": f"{_KEPT_THERE} Leave it out, and send the whole history in input.",
    "background": "Its reply would not pass through Fourfold. Leave it out, and stream a long reply instead.",
}
_OPENINGS = ("response.created", "response.queued", "response.in_progress")
_ENDINGS = ("response.completed", "response.incomplete")


class _Body(OpenAIBody):
    input: list[Json] = Field(min_length=1, max_length=MAX_MESSAGES)
    instructions: str | None = None
    max_output_tokens: StrictInt | None = None
    text: dict[str, Json | str | None] | None = None


class _Relay(Relay):
    def __init__(self, body: Json, asked: Asked) -> None:
        super().__init__(body, asked)
        self._shown: list[Json] = []
        self._sequence = 0
        self._id: Json = {}
        """Of the response that the client's stream opened with."""

    def request(self, window: Json, last: bool = False) -> Json:
        """The instructions go as the client wrote them, in their field or as opening items."""
        opening = self.body["input"][: self.asked.first] if self.asked.first else []
        tools = {"tools": window["tools"]} if "tools" in window else {}
        return around(self.body, tools | {"input": opening + window["input"]}, last)

    def begin(self) -> None:
        self._places: dict[int | None, int | None] = {}
        self._done: list[Json] = []
        self._ending: Json | None = None

    def take(self, event: Json) -> Json | None:
        kind, index = event.get("type"), event.get("output_index")
        changes: Json = {}
        if kind in _ENDINGS:
            self._ending = event
            return None
        if kind in _OPENINGS:
            if self.rounds:
                return None
            self._id = {"id": event["response"].get("id")}
        if isinstance(event.get("response"), dict):
            changes["response"] = event["response"] | self._as_asked(event["response"])
        if kind == "response.output_item.done":
            self._done.append(event["item"])
        if "item" in event and index not in self._places:
            place = len(self._shown) + sum(place is not None for place in self._places.values())
            self._places[index] = None if self._is_own(event["item"]) else place
        if index in self._places:
            if self._places[index] is None:
                return None
            changes["output_index"] = self._places[index]
        changes |= self._numbered()
        return event if all(event.get(name) == value for name, value in changes.items()) else event | changes

    def streamed(self, ended: bool) -> Json | None:
        if self._ending is None:
            return None
        reply: Json = self._ending["response"]
        return reply | {"output": reply.get("output") or self._done}

    def add(self, reply: Json, request: Json) -> Round:
        output, usage = reply["output"], reply.get("usage") or {}
        shown = [item for item in output if not self._is_own(item)]
        ours = len(shown) < len(output) and reply.get("status") in (None, "completed")
        theirs = any(CallBlock.among(items.read_blocks(item)) for item in shown)
        self._shown += shown
        self.billed = summed(self.billed, usage)
        counted = usage and not request.get("prompt") and is_one_request(usage, output)
        said = output if ours else shown
        if request.get("store") is False and any(_is_unreadable(item) for item in said):
            said = _without_reasoning(said)
        return Round(said, ours, theirs, usage_of(input_tokens=usage.get("input_tokens")) if counted else None)

    def shown(self) -> list[Json]:
        return self._shown

    def whole(self, reply: Json) -> Json:
        changes = self._as_asked(reply) | {"output": self._shown}
        if self.rounds and reply.get("usage"):
            changes["usage"] = totals(reply["usage"], self.billed, *_COUNTS)
        return reply if all(reply.get(name) == value for name, value in changes.items()) else reply | changes

    def closing(self, reply: Json) -> bytes:
        return self.frame((self._ending or {}) | {"response": self.whole(reply)} | self._numbered())

    def is_failure(self, event: Json) -> bool:
        return event.get("type") in ("error", "response.failed") or bool(event.get("error"))

    def failure(self, error: Json) -> Json:
        """The event's documented fields, and the `error` on which the SDKs raise."""
        return (
            {name: error.get(name) for name in ("code", "message", "param")} | super().failure(error) | self._numbered()
        )

    def _numbered(self) -> Json:
        self._sequence += 1
        return {"sequence_number": self._sequence - 1}

    def _is_own(self, item: Json) -> bool:
        return item["type"] == items.FUNCTION and item["name"] in self.own and not item.get("namespace")

    def _as_asked(self, response: Json) -> Json:
        """A response repeats its request's tools."""
        tools = [tool for tool in response.get("tools") or () if tool.get("name") not in self.own]
        return self._id | ({"tools": tools} if response.get("tools") else {})


class ResponsesApi(OpenAIApi):
    name = "Responses"
    path = "/responses"
    format = "responses"
    relay = _Relay
    history = "input"

    def read(self, body: Json) -> Asked:
        refuse(body, _REFUSED)
        given = body.get("input")
        messages = [{"role": "user", "content": given}] if isinstance(given, str) else given
        checked = _Body.model_validate(body | {"input": messages})
        assert isinstance(messages, list)
        first = leading_instructions(messages)
        for place in (*range(first), len(messages) - 1):
            self.check_at(messages, place)
        opening = [block for message in messages[:first] for block in items.read_blocks(message)]
        system = [{"type": TextBlock.TYPE, "text": checked.instructions}] if checked.instructions else []
        shape = (checked.text or {}).get("format")
        needs = needs_of(body, checked.max_output_tokens, shape if isinstance(shape, dict) else None)
        return Asked(messages[first:], system + opening, body.get("tools") or [], first, needs=needs)

    def check_at(self, messages: Sequence[Json], place: int, first: int = 0) -> None:
        item, path = messages[place], f"{self.history}.{first + place}"
        if item.get("type") == "item_reference" or set(item) == {"id"}:
            raise FourfoldError.of("invalid_request", f"{_KEPT_THERE} Set store to false, and send items whole.", path)
        super().check_at(messages, place, first)
        items.check(item, path)

    def _check(self, message: Json) -> None:
        check_published(message)

    def is_reply(self, message: Json) -> bool:
        """The item may not have been checked yet."""
        if "role" in message:
            return isinstance(message["role"], str) and ROLES.get(message["role"]) == "assistant"
        return isinstance(message.get("type"), str) and items.read_role(message) == "assistant"

    def reply_length(self, messages: Sequence[Json], place: int) -> int:
        return len(list(takewhile(self.is_reply, islice(messages, place, None))))

    def blocks(self, message: Json) -> list[Json]:
        return items.read_blocks(message)

    def imported(self, messages: Sequence[Json]) -> list[Json]:
        """Reasoning is refused without the item that it led to, which a client lacks if that was a call of ours."""
        runs = ((is_reply, list(run)) for is_reply, run in groupby(messages, self.is_reply))
        return [item for is_reply, run in runs for item in (_without_reasoning(run) if is_reply else run)]

    def aside(self, request: Json, text: str, reply_tokens: int) -> Json:
        body = without_calls(request, ("text",))
        limit = {"max_output_tokens": max(reply_tokens, most)} if (most := body.get("max_output_tokens")) else {}
        return body | limit | {"input": [*request["input"], {"role": "user", "content": text}], "store": False}

    def answer(self, reply: Json) -> tuple[str, NoteCost]:
        return _text(reply["output"]), cost_of(reply.get("usage"), *_COUNTS)


def _is_reasoning(item: Json) -> bool:
    return item.get("type") == "reasoning"


def _is_unreadable(item: Json) -> bool:
    """Reasoning that is only an id means nothing to a provider that was told to store nothing."""
    return _is_reasoning(item) and not (item.get("encrypted_content") or item.get("content"))


def _without_reasoning(output: Sequence[Json]) -> list[Json]:
    """It is by an item's id that the provider misses its reasoning. Items of other kinds cannot do without either."""
    kinds = {item.get("type") or "message" for item in output}
    if "reasoning" not in kinds or not kinds <= {"reasoning", "message", items.FUNCTION, items.CUSTOM}:
        return list(output)
    return [_anonymous(item) for item in output if not _is_reasoning(item)]


def _anonymous(item: Json) -> Json:
    bare = {name: value for name, value in item.items() if name not in ("id", "status")}
    return bare | {"content": _text([item])} if items.is_message(item) else bare


def _text(output: Sequence[Json]) -> str:
    return "".join(block["text"] for item in output for block in items.read_blocks(item) if TextBlock.matches(block))
