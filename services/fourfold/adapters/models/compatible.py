"""Calls to a model through Chat Completions: OpenAI's own, or one on vLLM, Ollama, llama.cpp or a router."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import httpx2

from fourfold.adapters.endpoints import endpoint
from fourfold.adapters.models.pacing import Pacing
from fourfold.core.ports import ModelError, ModelReply, Output, Reason, read_output
from fourfold.core.text.tokens import count
from fourfold.core.window.content import as_blocks, block_text, compact_json
from fourfold.core.window.formats import openai as chat_format
from fourfold.core.window.models import model_named
from fourfold_schemas.base import Json
from fourfold_schemas.blocks import ResultBlock, TextBlock
from fourfold_schemas.messages import MessageShape

OPENAI_URL = "https://api.openai.com/v1"
_AS_SENT = "chat_message"
"""The type of a last block that holds the reply as it came. Servers want its reasoning and signatures back."""
_OPENAIS_OWN = re.compile(r"gpt-(?!oss)|o\d")
"""They refuse `max_tokens`, which is the only limit that some other servers know."""
_TOOLS_WITHOUT_REASONING = re.compile(r"gpt-5\.[6-9]")
_TOO_LONG = re.compile(r"context[ _](?:length|size|window)|too long", re.IGNORECASE)
_BAD_STOPS: dict[str | None, Reason] = {"length": "cut_off", "content_filter": "refused"}


class _NoSchemas(ModelError):
    """The server takes no `json_schema`."""


class CompatibleModel:
    """Share an instance, as with `Claude`."""

    def __init__(
        self, model: str, api_key: str | None, base_url: str | None, *, concurrency: int = 16, timeout: float = 120.0
    ) -> None:
        self.model, self._name = model, model_named(model).name
        self._url = endpoint(base_url or OPENAI_URL, "/chat/completions")
        self._pacing = Pacing(concurrency, timeout)
        self._client = httpx2.AsyncClient(
            headers={"authorization": f"Bearer {api_key}"} if api_key else {},
            timeout=httpx2.Timeout(None, connect=10),
            limits=httpx2.Limits(max_connections=None),
        )
        self._takes_schemas = True

    async def connect(self) -> None:
        """Nothing is slow to load."""

    async def close(self) -> None:
        await self._client.aclose()

    async def structured(self, output: type[Output], *, system: str, prompt: str, max_tokens: int = 4096) -> Output:
        """The schema is in the prompt too, since many servers enforce it without showing it to the model."""
        schema = _closed(output.model_json_schema())
        system += f"\n\nReply with one JSON object of this schema:\n{compact_json(schema)}"
        messages = [{"role": "system", "content": system}, {"role": "user", "content": prompt}]
        enforced = {"type": "json_schema", "json_schema": {"name": output.__name__, "strict": True, "schema": schema}}
        try:
            shape = enforced if self._takes_schemas else {"type": "json_object"}
            reply = await self._reply(max_tokens, None, messages=messages, response_format=shape)
        except _NoSchemas:
            reply = await self._reply(max_tokens, None, messages=messages, response_format={"type": "json_object"})
            self._takes_schemas = False
        return read_output(output, reply.text)

    async def step(
        self,
        *,
        system: str,
        messages: Sequence[Json],
        tools: Sequence[Json],
        max_tokens: int = 4096,
        patience: float | None = None,
    ) -> ModelReply:
        written = [{"role": "system", "content": system}, *(one for message in messages for one in _written(message))]
        fields: Json = {"tools": [chat_format.write_tool(tool) for tool in tools]} if tools else {}
        if tools and _TOOLS_WITHOUT_REASONING.match(self._name):
            fields["reasoning_effort"] = "none"
        return await self._reply(max_tokens, patience, messages=written, **fields)

    async def _reply(self, max_tokens: int, patience: float | None, **fields: Any) -> ModelReply:
        limit = "max_completion_tokens" if _OPENAIS_OWN.match(self._name) else "max_tokens"
        request = {"model": self.model, limit: max_tokens, **fields}
        return _complete(await self._pacing.call(lambda: self._post(request), patience=patience), request)

    async def _post(self, request: Json) -> Json:
        try:
            response = await self._client.post(self._url, json=request)
        except httpx2.HTTPError:
            raise ModelError("unavailable", "the connection failed") from None
        if response.status_code != 200:
            failure = self._pacing.refusal(
                response.status_code, response.headers, bool(_TOO_LONG.search(response.text))
            )
            enforces = "json_schema" in request.get("response_format", ()) and response.status_code in (400, 422)
            raise _NoSchemas("rejected") if enforces and failure.reason == "rejected" else failure
        try:
            completion: Json = response.json()
        except ValueError:
            raise ModelError("invalid", "the reply is not JSON; check the model's base URL") from None
        return completion


def _closed(schema: Json) -> Json:
    """A strict schema's objects are closed and require every field, and it has no defaults."""
    schema = {name: value for name, value in schema.items() if name not in ("default", "title")}
    for name in {"properties", "$defs"} & set(schema):
        schema[name] = {key: _closed(inner) for key, inner in schema[name].items()}
    if "anyOf" in schema:
        schema["anyOf"] = list(map(_closed, schema["anyOf"]))
    if "items" in schema:
        schema["items"] = _closed(schema["items"])
    if "properties" in schema:
        schema |= {"required": list(schema["properties"]), "additionalProperties": False}
    return schema


def _written(message: Json) -> Iterator[Json]:
    blocks = as_blocks(message["content"])
    if message["role"] == "assistant" and blocks[-1]["type"] == _AS_SENT:
        yield blocks[-1]["message"]
        return
    for result in ResultBlock.among(blocks):
        text = "\n".join(map(block_text, as_blocks(result.content)))
        yield {"role": "tool", "tool_call_id": result.call_id, "content": text}
    if text := "\n\n".join(block["text"] for block in blocks if TextBlock.matches(block)):
        yield {"role": message["role"], "content": text}


def _complete(completion: Json, request: Json) -> ModelReply:
    try:
        choice = completion["choices"][0]
        message = chat_format.sent_back(choice["message"])
        MessageShape.model_validate(message)
        tokens = int((completion.get("usage") or {}).get("total_tokens") or count(compact_json([request, message])))
    except (LookupError, TypeError, AttributeError, ValueError):
        raise ModelError("invalid", "the reply is not a chat completion; check the model's base URL") from None
    if reason := "refused" if message.get("refusal") else _BAD_STOPS.get(choice.get("finish_reason")):
        raise ModelError(reason, "the model did not finish")
    reply = ModelReply([*chat_format.read_blocks(message), {"type": _AS_SENT, "message": message}], tokens)
    if not reply.calls and not reply.text.strip():
        raise ModelError("empty")
    return reply
