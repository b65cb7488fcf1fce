"""LangChain's messages, as `messages_to_dict`, `dumpd`, `dumps` or `model_dump` give them. They become Anthropic's."""

from collections import Counter
from typing import Any

from pydantic import Field, ValidationError

from fourfold.cli.histories.shared import Say, refusal, results_joined
from fourfold.core.window.content import as_blocks, text_block
from fourfold.core.window.formats.openai import read_arguments
from fourfold_schemas.base import Frozen, Json
from fourfold_schemas.blocks import CallBlock, ResultBlock, ServerCallBlock, ServerResultBlock, ThinkingBlock
from fourfold_schemas.errors import FourfoldError
from fourfold_schemas.messages import ToolCallShape

_ROLES = {"human": "user", "ai": "assistant", "system": "system", "tool": "tool"}
_KINDS = (*_ROLES, "chat", "function", "remove")
_CALLS = (CallBlock.TYPE, "tool_call", "invalid_tool_call", "function_call")
"""Blocks that repeat a message's `tool_calls`."""


class _Call(Frozen):
    id: str
    name: str
    args: Json | str | None = None


class _Extra(Frozen):
    tool_calls: list[ToolCallShape] | None = None
    """Where older releases kept them."""
    function_call: Any = None


class _Saved(Frozen):
    content: str | list[str | Json]
    role: str | None = None
    name: str | None = None
    tool_calls: list[_Call] = Field(default=[])
    invalid_tool_calls: list[_Call] = Field(default=[])
    tool_call_id: str | None = None
    status: str | None = None
    additional_kwargs: _Extra = _Extra()
    response_metadata: Json = Field(default={})


def recognises(values: list[Any]) -> bool:
    return any(_opened(value)[0] in _KINDS for value in values)


def read(values: list[Any], say: Say) -> Json:
    messages, models, reasoning = [], Counter[str](), 0
    for place, value in enumerate(values, 1):
        kind, fields = _opened(value)
        if kind not in _KINDS:
            raise refusal(f"Message {place} is not one of LangChain's, though others in the file are.")
        try:
            saved = _Saved.model_validate(fields)
            messages.append(_message(kind, saved))
        except (ValidationError, FourfoldError) as failure:
            error = FourfoldError.invalid(failure) if isinstance(failure, ValidationError) else failure
            raise refusal(f"LangChain message {place}: {error.error.message}") from None
        model = saved.response_metadata.get("model_name") or saved.response_metadata.get("model")
        models.update([model] if isinstance(model, str) else [])
        reasoning += sum(isinstance(item, dict) and item.get("type") == "reasoning" for item in saved.content)
    say("LangChain messages. A dump has no tool definitions, so no figure counts those.")
    if reasoning:
        say(f"Left out, as only the provider that wrote them can read them again: {reasoning:,} reasoning blocks.")
    return {
        "messages": results_joined(messages),
        "format": "anthropic",
        "model": max(models, key=models.__getitem__, default=None),
    }


def _opened(value: Any) -> tuple[str, Any]:
    """A message's kind, such as `human`, and its fields."""
    match value:
        case {"lc": 1, "id": [*_, str(name)], "kwargs": fields}:
            pass
        case {"type": str(name), "data": {"content": _} as fields}:
            pass
        case {"type": str(name), "content": _} if "role" not in value or name == "chat":
            fields = value
        case _:
            return "", None
    return name.removesuffix("Chunk").removesuffix("Message").lower(), fields


def _message(kind: str, saved: _Saved) -> Json:
    role = _ROLES.get(kind) or (_ROLES.get(saved.role or "", saved.role) if kind == "chat" else None)
    if role not in _ROLES.values():
        what = f"the role {saved.role!r:.80}" if kind == "chat" else f"the type {kind}"
        raise refusal(f"No provider takes a message of {what}.")
    if saved.additional_kwargs.function_call:
        raise refusal("It has a function_call, of OpenAI's retired function-calling format.")
    calls = _calls(saved)
    content = (
        saved.content if isinstance(saved.content, str) else [b for item in saved.content for b in _blocks(item, calls)]
    )
    if role == "tool":
        if saved.tool_call_id is None:
            raise refusal("A tool message needs its tool_call_id.")
        return {"role": "user", "content": [ResultBlock.make(saved.tool_call_id, content, saved.status == "error")]}
    content = [*as_blocks(content or None), *calls.values()] if calls else content
    return {"role": role, "content": content} | ({"name": saved.name} if saved.name else {})


def _calls(saved: _Saved) -> dict[str, Json]:
    older = [
        _Call(id=call.id, name=call.function.name, args=call.function.arguments)
        for call in saved.additional_kwargs.tool_calls or ()
        if call.function
    ]
    return {
        call.id: CallBlock.make(
            call.id, call.name, call.args if isinstance(call.args, dict) else read_arguments(call.args or "{}")
        )
        for call in [*saved.tool_calls, *saved.invalid_tool_calls] or older
    }


def _blocks(item: str | Json, calls: dict[str, Json]) -> list[Json]:
    match item:
        case str(text) | {"type": "text" | "text-plain", "text": str(text)}:
            return [text_block(text)] if text else []
        case {"type": "reasoning"}:
            return []
        case {"type": kind} if kind in _CALLS and str(item.get("call_id") or item.get("id")) in calls:
            return []
        case {"type": "image_url", "image_url": str(url) | {"url": str(url)}} | {"type": "image", "url": str(url)}:
            return [{"type": "image_url", "image_url": {"url": url}}]
        case {"type": "image" | "file" as kind, "mime_type": media} if data := item.get("base64") or item.get("data"):
            source = {"type": "base64", "media_type": media, "data": data}
            return [{"type": "image" if kind == "image" else "document", "source": source}]
    assert isinstance(item, dict)
    views = (CallBlock, ThinkingBlock, ServerCallBlock, ServerResultBlock)
    if isinstance(item.get("type"), str) and ("source" in item or any(view.matches(item) for view in views)):
        return [{key: value for key, value in item.items() if key != "index"}]  # Anthropic's own.
    raise refusal(f"A content block of type {item.get('type')!r:.80} is not read.")
