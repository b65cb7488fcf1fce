"""Anthropic's Messages API."""

from collections.abc import Collection, Sequence
from typing import Any

import httpx2
from pydantic import Field, StrictBool, StrictInt

from fourfold.core.window.calibration import is_one_request
from fourfold.core.window.content import as_blocks, text_block, unmarked
from fourfold.proxy.apis.base import Api, Asked, Relay, Round, summed, usage_of
from fourfold.proxy.apis.messages_stream import Streamed, is_own_call
from fourfold.settings import Settings
from fourfold_schemas.base import Id, Json
from fourfold_schemas.blocks import CallBlock, TextBlock, ThinkingBlock
from fourfold_schemas.errors import Error, FourfoldError
from fourfold_schemas.handover import NoteCost
from fourfold_schemas.messages import Content, Shape
from fourfold_schemas.turns import MAX_MESSAGES, MAX_TOOLS, Usage

_WORDS = ("text", *ThinkingBlock.TYPES)
_COUNTS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
_OF_INPUT = ("cache_creation", "iterations")
_ERRORS = {
    400: "invalid_request_error",
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    409: "conflict_error",
    413: "request_too_large",
    429: "rate_limit_error",
    504: "timeout_error",
}


class _Body(Shape):
    model: Id
    messages: list[Json] = Field(min_length=1, max_length=MAX_MESSAGES)
    max_tokens: StrictInt | None = Field(default=None, ge=0)
    stream: StrictBool | None = None
    system: Content = None
    tools: list[Json] | None = Field(default=None, max_length=MAX_TOOLS)
    tool_choice: Json | None = None
    betas: list[str] | None = None


class _Relay(Relay):
    def __init__(self, body: Json, asked: Asked) -> None:
        super().__init__(body, asked)
        self._prefill = [block for part in asked.prefill for block in as_blocks(part["content"])]
        self._shown: list[Json] = []
        self._container: Json | None = None

    def request(self, window: Json, last: bool = False) -> Json:
        """The client's own `context_management` and unknown fields stay."""
        body = {name: value for name, value in self.body.items() if name not in ("system", "tools")}
        prefill, messages = [] if self.rounds else self.asked.prefill, window["messages"]
        if any("cache_control" in block for message in reversed(messages) for block in as_blocks(message["content"])):
            body.pop("cache_control", None)  # The window's breakpoints may take all four places.
            prefill = list(map(_unmarked, prefill))
        if last and _choice(body) in (None, "auto"):
            body["tool_choice"] = {"type": "none"}
        if self._container:
            body["container"] = _carried(body.get("container"), self._container)
        return body | window | {"messages": messages + prefill}

    def begin(self) -> None:
        self._stream = Streamed(self.own, len(self._shown), bool(self.rounds))

    def take(self, event: Json) -> Json | None:
        return self._stream.take(event)

    def streamed(self, ended: bool) -> Json | None:
        return self._stream.message() if self._stream.stopped else None

    def add(self, reply: Json, request: Json) -> Round:
        shown: list[Json] = (reply | _without_own_calls(reply, self.own))["content"]
        calls = reply.get("stop_reason") == CallBlock.TYPE and len(shown) < len(reply["content"])
        content = [*([] if self.rounds else self._prefill), *(reply["content"] if calls else shown)]
        self._container = reply.get("container") or self._container
        self._shown += shown
        self.billed = summed(self.billed, reply.get("usage"))
        theirs = any(map(CallBlock.matches, shown))
        return Round([{"role": "assistant", "content": content}], calls, theirs, _window_usage(reply, request))

    def shown(self) -> list[Json]:
        return [{"role": "assistant", "content": self._prefill + self._shown}]

    def whole(self, reply: Json) -> Json:
        changes = _without_own_calls(reply, self.own)
        if not (self.rounds or changes):
            return reply
        return reply | changes | {"content": self._shown} | self._totals(reply) | self._latest_container()

    def closing(self, reply: Json) -> bytes:
        ending = self._stream.ending
        ending = ending | self._totals(reply) | {"delta": ending["delta"] | self._latest_container()}
        return self.frame(ending) + self.frame({"type": "message_stop"})

    def _totals(self, reply: Json) -> Json:
        """Clients size their context from the input in `usage`, so that is the last round's alone."""
        if not self.rounds:
            return {}
        last, billed = reply.get("usage") or {}, self.billed
        inputs = {name: last.get(name) or 0 for name in _COUNTS} | {n: last.get(n) for n in _OF_INPUT if n in billed}
        return {"usage": billed | inputs | {"billed": billed}}

    def _latest_container(self) -> Json:
        return {"container": self._container} if self.rounds and self._container else {}


class MessagesApi(Api):
    name = "Messages"
    path = "/messages"
    format = "anthropic"
    relay = _Relay
    setting = "FOURFOLD_UPSTREAM_URL"

    def url(self, settings: Settings) -> httpx2.URL:
        return httpx2.URL(settings.upstream_url.rstrip("/").removesuffix("/v1") + "/v1" + self.path)

    def read(self, body: Json) -> Asked:
        if body.get("thread"):
            raise FourfoldError.of("invalid_request", "Leave it out, and send the whole history.", "thread")
        _Body.model_validate(body)
        messages = body["messages"]
        self.check_at(messages, len(messages) - 1)
        last = as_blocks(messages[-1].get("content"))
        is_prefill = len(messages) > 1 and self.is_reply(messages[-1]) and last and last[-1]["type"] in _WORDS
        marked = [body, *last, *as_blocks(body.get("system"))]
        long = any(isinstance(mark := item.get("cache_control"), dict) and mark.get("ttl") == "1h" for item in marked)
        return Asked(
            messages=messages[:-1] if is_prefill else messages,
            system=body.get("system"),
            tools=body.get("tools") or [],
            prefill=messages[-1:] if is_prefill else [],
            wishes={"cache": "1h"} if long else {},
            needs=_needs(body),
        )

    def error_body(self, error: Error, status: int) -> Json:
        # On this code the SDKs' tool runners send the whole history instead, from then on.
        details = {"details": {"error_code": "thread_unsupported_request"}} if error.field == "thread" else {}
        kind = _ERRORS.get(status, "api_error")
        return {"type": "error", "error": {"type": kind, "message": f"Fourfold: {error.message}", **details}}

    def blocks(self, message: Json) -> list[Json]:
        return as_blocks(message.get("content"))

    def from_elsewhere(self, messages: Sequence[Json]) -> list[Json]:
        """Thinking is valid only after the very window that it was a reply to."""
        return [_without_thinking(message) for message in messages]

    def aside(self, request: Json, text: str, reply_tokens: int) -> Json:
        """A change of `tool_choice` voids the cache, so only a forced call is lifted."""
        messages = request["messages"]
        end = next(at for at in range(len(messages), 0, -1) if messages[at - 1]["role"] != "system")
        question = {"role": "user", "content": [text_block(text)]}
        dropped = {"stream", "stop_sequences", "output_format"}
        dropped |= {"tool_choice"} if _choice(request) in ("any", "tool") else set()
        body = {name: value for name, value in request.items() if name not in dropped}
        if isinstance(output := body.get("output_config"), dict):
            body["output_config"] = {name: value for name, value in output.items() if name != "format"}
        most = max(reply_tokens, request.get("max_tokens") or 0)
        return body | {"messages": [*messages[:end], question, *messages[end:]], "max_tokens": most}

    def answer(self, reply: Json) -> tuple[str, NoteCost]:
        usage = reply.get("usage") or {}
        cost = NoteCost(
            input_tokens=sum(usage.get(name) or 0 for name in _COUNTS),
            cached_tokens=usage.get("cache_read_input_tokens") or 0,
            output_tokens=usage.get("output_tokens") or 0,
        )
        return "".join(block["text"] for block in reply["content"] if TextBlock.matches(block)), cost


def _choice(body: Json) -> Any:
    return (body.get("tool_choice") or {}).get("type")


def _needs(body: Json) -> Json:
    needs: Json = {} if body.get("max_tokens") is None else {"reply_tokens": body["max_tokens"]}
    if body.get("context_management") or body.get("compaction"):
        needs["compression"] = "fourfold"  # The field is taken, so the provider cannot be asked to keep the budget.
    choice, output = _choice(body), body.get("output_config")
    if choice == "tool":
        needs |= {"max_tools": None, "own_tools": ()}  # The tool that is forced must be on offer.
    shaped = body.get("output_format") or (isinstance(output, dict) and output.get("format"))
    if not body.get("tools") and (shaped or choice):  # It has no tools, and says what its reply must be.
        needs["own_tools"] = ()
    return needs


def _window_usage(message: Json, request: Json) -> Usage | None:
    usage, tools = message.get("usage") or {}, request.get("tools") or ()
    undeclared = request.get("mcp_servers") and not any("mcp_server_name" in tool for tool in tools)
    if undeclared or request.get("compaction") or not is_one_request(usage, [{"role": "assistant"} | message]):
        return None
    return usage_of(**{name: usage.get(name) for name in _COUNTS})


def _carried(asked: Any, container: Json) -> Any:
    """The `container` field of the next round: the one that the last round ran in, with the client's settings."""
    return asked | {"id": container["id"]} if isinstance(asked, dict) else container["id"]


def _without_own_calls(message: Json, own: Collection[str]) -> Json:
    """The message's fields that must change for the client not to see Fourfold's tools."""
    content = [block for block in message["content"] if not is_own_call(block, own)]
    changes: Json = {"content": content} if len(content) < len(message["content"]) else {}
    unfinished = message.get("incomplete_content") or []
    theirs = [block for block in unfinished if block["type"] != "incomplete_tool_use" or block["name"] not in own]
    return changes | ({"incomplete_content": theirs} if theirs != unfinished else {})


def _without_thinking(message: Json) -> Json:
    if not ThinkingBlock.among(as_blocks(message.get("content"))):
        return message
    return message | {"content": [block for block in message["content"] if not ThinkingBlock.matches(block)]}


def _unmarked(message: Json) -> Json:
    content = message["content"]
    return message | {"content": list(map(unmarked, content))} if isinstance(content, list) else message
