"""What Chat Completions and Responses have in common."""

from collections.abc import Sequence

import httpx2
from pydantic import Field, StrictBool

from fourfold.adapters.endpoints import endpoint
from fourfold.proxy.apis.base import Api
from fourfold.settings import Settings
from fourfold_schemas.base import Id, Json
from fourfold_schemas.errors import Error, FourfoldError
from fourfold_schemas.handover import NoteCost
from fourfold_schemas.messages import Shape
from fourfold_schemas.turns import MAX_TOOLS

_ERRORS = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}


class OpenAIBody(Shape):
    model: Id
    stream: StrictBool | None = None
    tools: list[Json] | None = Field(default=None, max_length=MAX_TOOLS)
    tool_choice: str | Json | None = None


class OpenAIApi(Api):
    setting = "FOURFOLD_OPENAI_UPSTREAM_URL"

    def url(self, settings: Settings) -> httpx2.URL:
        return endpoint(settings.openai_upstream_url, self.path)

    def error_body(self, error: Error, status: int) -> Json:
        kind = _ERRORS.get(status, "invalid_request_error" if status < 500 else "server_error")
        code = "context_length_exceeded" if error.type == "over_budget" else error.type
        return {"error": {"message": f"Fourfold: {error.message}", "type": kind, "param": error.field, "code": code}}


def refuse(body: Json, reasons: dict[str, str]) -> None:
    for name, reason in reasons.items():
        if body.get(name):
            raise FourfoldError.of("invalid_request", reason, name)


def leading_instructions(messages: Sequence[Json]) -> int:
    """How many messages at the start are the system prompt. It may change, as at a handoff, within one session."""
    return next((at for at, message in enumerate(messages) if message.get("role") not in ("system", "developer")), 0)


def needs_of(body: Json, reply_tokens: int | None, shape: Json | None) -> Json:
    """`shape` is the format that the reply must have."""
    needs: Json = {"compression": "fourfold"} | ({"reply_tokens": reply_tokens} if (reply_tokens or 0) > 0 else {})
    choice = body.get("tool_choice")
    if isinstance(choice, dict):
        needs |= {"max_tools": None, "own_tools": ()}  # The tools that it names must be on offer.
    if not body.get("tools") and (choice or (shape or {}).get("type", "text") != "text"):
        needs["own_tools"] = ()
    return needs


def around(body: Json, window: Json, last: bool) -> Json:
    request = {name: value for name, value in body.items() if name != "tools"} | window
    if last and request.get("tools") and request.get("tool_choice") in (None, "auto"):
        request["tool_choice"] = "none"
    return request


def without_calls(request: Json, dropped: Sequence[str]) -> Json:
    """The tools stay, since they open the cached prefix."""
    body = {name: value for name, value in request.items() if name not in ("stream", "stream_options", *dropped)}
    return body | ({"tool_choice": "none"} if body.get("tools") else {})


def totals(last: Json | None, billed: Json, inputs: str, outputs: str) -> Json:
    """The `usage` of several rounds. Clients size their context from its input, so that is the last round's alone."""
    usage = billed | {name: value for name, value in (last or {}).items() if name.startswith(inputs)}
    return usage | {"total_tokens": (usage.get(inputs) or 0) + (usage.get(outputs) or 0), "billed": billed}


def cost_of(usage: Json | None, inputs: str, outputs: str) -> NoteCost:
    usage = usage or {}
    return NoteCost(
        input_tokens=usage.get(inputs) or 0,
        cached_tokens=(usage.get(f"{inputs}_details") or {}).get("cached_tokens") or 0,
        output_tokens=usage.get(outputs) or 0,
    )
