"""OpenAI's Chat Completions API, which most other servers speak too."""

from pydantic import Field, StrictInt

from fourfold.core.window.content import as_blocks
from fourfold.core.window.formats import openai as chat_format
from fourfold.core.window.formats.openai_roles import alternating
from fourfold.core.window.frame import tool_name
from fourfold.proxy.apis.base import Asked, Relay, Round, summed, usage_of
from fourfold.proxy.apis.chat_stream import ChatStream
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
from fourfold_schemas.blocks import TextBlock
from fourfold_schemas.handover import NoteCost
from fourfold_schemas.turns import MAX_MESSAGES

_COUNTS = ("prompt_tokens", "completion_tokens")
_LIMITS = ("max_completion_tokens", "max_tokens")
_CONTINUING = ("continue_final_message", "add_generation_prompt")
_CUT_OFF = ("length", "content_filter")
_GAP = "\n\n"
"""Between the texts of two rounds."""


class _Body(OpenAIBody):
    messages: list[Json] = Field(min_length=1, max_length=MAX_MESSAGES)
    max_tokens: StrictInt | None = None
    max_completion_tokens: StrictInt | None = None
    n: StrictInt | None = None
    response_format: Json | None = None


class _Relay(Relay):
    def __init__(self, body: Json, asked: Asked) -> None:
        super().__init__(body, asked)
        self._texts: list[str] = []
        self._theirs: list[Json] = []
        self._id: str | None = None

    def request(self, window: Json, last: bool = False) -> Json:
        """The system prompt goes as the client wrote it, with its roles and names."""
        prompt, messages = self.body["messages"][: self.asked.first], window["messages"]
        prefill = [] if self.rounds else self.asked.prefill
        return around(self.body, window | {"messages": prompt + messages[bool(self.asked.system) :] + prefill}, last)

    def begin(self) -> None:
        self._stream = ChatStream(self.own, self._id, _GAP if self._texts else "")

    def take(self, event: Json) -> Json | None:
        passed = self._stream.take(event)
        self._id = self._stream.id
        return passed

    def streamed(self, ended: bool) -> Json | None:
        return self._stream.reply() if ended and self._stream.finish_reason else None

    def add(self, reply: Json, request: Json) -> Round:
        choice, usage = reply["choices"][0], reply.get("usage") or {}
        message = choice["message"]
        calls = message.get("tool_calls") or []
        self._theirs = [call for call in calls if tool_name(call) not in self.own]
        ours = len(self._theirs) < len(calls) and choice.get("finish_reason") not in _CUT_OFF
        self._texts += filter(None, [_text(message)])
        self._refusal = message.get("refusal")
        self.billed = summed(self.billed, usage)
        said = chat_format.sent_back(message if ours else message | {"tool_calls": self._theirs})
        searched = message.get("annotations") or "web_search_options" in request
        counted = None if searched or not usage else usage_of(prompt_tokens=usage.get("prompt_tokens"))
        return Round([*([] if self.rounds else self.asked.prefill), said], ours, bool(self._theirs), counted)

    def shown(self) -> list[Json]:
        said = {"content": _GAP.join(self._texts), "refusal": self._refusal, "tool_calls": self._theirs}
        return [{"role": "assistant"} | said]

    def whole(self, reply: Json) -> Json:
        choice = reply["choices"][0]
        message = choice["message"]
        if not self.rounds and len(message.get("tool_calls") or ()) == len(self._theirs):
            return reply
        message = {name: value for name, value in message.items() if name != "tool_calls"}
        message |= {"content": _GAP.join(self._texts) or None} | ({"tool_calls": self._theirs} if self._theirs else {})
        return self._with_totals(reply | {"choices": [choice | {"message": message}]})

    def closing(self, reply: Json) -> bytes:
        return b"".join(self.frame(self._with_totals(chunk)) for chunk in self._stream.ending) + b"data: [DONE]\n\n"

    def is_failure(self, event: Json) -> bool:
        return bool(event.get("error"))

    def failure(self, error: Json) -> Json:
        return {"error": error}

    def _with_totals(self, reply: Json) -> Json:
        if not (self.rounds and reply.get("usage")):
            return reply
        return reply | {"usage": totals(reply["usage"], self.billed, *_COUNTS)}


class ChatApi(OpenAIApi):
    name = "Chat Completions"
    path = "/chat/completions"
    format = "openai"
    relay = _Relay

    def read(self, body: Json) -> Asked:
        refuse(body, {"functions": "Declare them in tools, which has taken the place of this field."})
        checked, messages = _Body.model_validate(body), body["messages"]
        first = leading_instructions(messages)
        for place in (*range(first), len(messages) - 1):
            self.check_at(messages, place)
        needs = needs_of(body, checked.max_completion_tokens or checked.max_tokens, checked.response_format)
        if (checked.n or 1) > 1 or body.get("continue_final_message"):
            needs["own_tools"] = ()  # Each choice would need rounds of its own, and a later round has no prefill.
        # Servers differ on whether they continue a last message of the assistant's, so it goes as it is.
        last = messages[-1]
        end = len(messages) - (len(messages) > first + 1 and self.is_reply(last) and not last.get("tool_calls"))
        system = [block for message in messages[:first] for block in as_blocks(message.get("content") or None)]
        return Asked(messages[first:end], system, body.get("tools") or [], first, messages[end:], needs=needs)

    def blocks(self, message: Json) -> list[Json]:
        return chat_format.read_blocks(message)

    def aside(self, request: Json, text: str, reply_tokens: int) -> Json:
        body = without_calls(
            request, ("n", "stop", "response_format", "prediction", "audio", "modalities", *_CONTINUING)
        )
        *earlier, last = request["messages"]
        ending = alternating([last, {"role": "user", "content": text}], speakers=False, one_system=False)
        limits = {name: max(reply_tokens, body[name]) for name in _LIMITS if body.get(name)}
        return body | limits | {"messages": earlier + ending}

    def answer(self, reply: Json) -> tuple[str, NoteCost]:
        return _text(reply["choices"][0]["message"]), cost_of(reply.get("usage"), *_COUNTS)


def _text(message: Json) -> str:
    return "".join(block["text"] for block in as_blocks(message.get("content")) if TextBlock.matches(block))
