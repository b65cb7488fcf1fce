"""Calls to Claude. Every failure is one exception, so that each caller can fall back to its model-free method."""

import asyncio
import importlib
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from fourfold.adapters.models.pacing import Pacing
from fourfold.core.ports import ModelError, ModelReply, Output, Reason, read_output
from fourfold_schemas.base import Json
from fourfold_schemas.blocks import CallBlock

if TYPE_CHECKING:
    from anthropic import AsyncAnthropic


_NO_KEY = "the SDK could not make the request; check that FOURFOLD_MODEL_API_KEY is set"
_BAD_STOPS: dict[str | None, Reason] = {
    "refusal": "refused",
    "schema_enforcement_failed": "invalid",
    "model_context_window_exceeded": "too_long",
}


class Claude:
    """One model behind one cap on concurrent calls. Share an instance, so that a `retry-after` pauses every caller."""

    def __init__(
        self, model: str, api_key: str | None, base_url: str | None, *, concurrency: int = 16, timeout: float = 120.0
    ) -> None:
        """Without a key or a base URL, the SDK uses its own defaults."""
        self.model = model
        self._api_key, self._base_url, self._timeout = api_key, base_url, timeout
        self._pacing = Pacing(concurrency, timeout)
        self._client: AsyncAnthropic | None = None

    async def connect(self) -> "AsyncAnthropic":
        """Load the SDK, which takes seconds, off the event loop. The first call does this if nothing else has."""
        if self._client is None:
            sdk = await asyncio.to_thread(importlib.import_module, "anthropic")
            options = {"api_key": self._api_key, "base_url": self._base_url, "timeout": self._timeout}
            try:
                self._client = self._client or sdk.AsyncAnthropic(**options, max_retries=0)
            except sdk.AnthropicError:
                raise ModelError("rejected", _NO_KEY) from None
        assert self._client is not None
        return self._client

    async def close(self) -> None:
        if self._client is not None:
            await self._client.close()

    async def structured(
        self, output: type[Output], *, system: str, prompt: str, max_tokens: int = 4096, timeout: float | None = None
    ) -> Output:
        """One reply, validated as `output`. Thinking counts against `max_tokens`, so leave room for it."""
        await self.connect()
        from anthropic import transform_schema

        step = await self._reply(
            timeout,
            system=system,
            messages=[{"role": "user", "content": prompt}],
            max_tokens=max_tokens,
            output_config={"format": {"type": "json_schema", "schema": transform_schema(output)}},
        )
        return read_output(output, step.text)

    async def step(
        self,
        *,
        system: str,
        messages: Sequence[Json],
        tools: Sequence[Json],
        max_tokens: int = 4096,
        timeout: float | None = None,
        patience: float | None = None,
    ) -> ModelReply:
        """One step of a tool loop. No tool is forced, since current models refuse that.

        `patience` limits the wait for a free slot or for a `retry-after` to pass, when a person is waiting.
        """
        return await self._reply(
            timeout, patience, system=system, messages=messages, tools=tools, max_tokens=max_tokens
        )

    async def _reply(self, timeout: float | None, patience: float | None = None, **request: Any) -> ModelReply:
        client = await self.connect()
        return _complete(await self._pacing.call(lambda: self._send(client, request), timeout, patience))

    async def _send(self, client: "AsyncAnthropic", request: Json) -> Json:
        from anthropic import AnthropicError, APIConnectionError, APIStatusError

        try:
            response = await client.messages.with_raw_response.create(model=self.model, **request)
            message: Json = response.http_response.json()
        except APIConnectionError:
            raise ModelError("unavailable", "the connection failed") from None
        except APIStatusError as error:
            raise self._pacing.refusal(error.status_code, error.response.headers, "too long" in error.message) from None
        except (AnthropicError, TypeError):  # The SDK reports a missing key as a TypeError.
            raise ModelError("rejected", _NO_KEY) from None
        except ValueError:
            raise ModelError("invalid", "the reply is not JSON; check the model's base URL") from None
        return message


def _complete(message: Json) -> ModelReply:
    try:
        stop, usage = message["stop_reason"], message["usage"]
        step = ModelReply(message["content"], sum(n or 0 for name, n in usage.items() if name.endswith("put_tokens")))
        is_empty = not step.calls and not step.text.strip()
    except (KeyError, TypeError, AttributeError):
        raise ModelError("invalid", "the reply is not a message; check the model's base URL") from None
    if stop not in ("end_turn", CallBlock.TYPE, "stop_sequence"):
        raise ModelError(_BAD_STOPS.get(stop, "cut_off"), f"stopped with {stop}")
    if is_empty:
        raise ModelError("empty")
    return step
