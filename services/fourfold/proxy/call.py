"""One request to the Messages API, read into what Fourfold needs of it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from pydantic import Field, StrictBool, StrictInt, ValidationError
from pydantic_core import to_json

from fourfold.core.text.json_reader import read_object
from fourfold.core.window.content import as_blocks
from fourfold.proxy.compaction import asks_for_summary
from fourfold.proxy.history import fingerprint, prefixes, prompt_print
from fourfold.settings import Settings
from fourfold_schemas.base import Id, Json
from fourfold_schemas.blocks import ThinkingBlock
from fourfold_schemas.branches import MAX_ROOT, OPENING
from fourfold_schemas.errors import FourfoldError
from fourfold_schemas.messages import Content, MessageShape, Shape
from fourfold_schemas.policy import Policy
from fourfold_schemas.subjects import Key, token
from fourfold_schemas.turns import MAX_MESSAGES, MAX_TOOLS

SESSION, USER, SCOPE, POLICY = (f"x-fourfold-{name}" for name in ("session", "user", "scope", "policy"))
CLIENT_SESSIONS = ("x-claude-code-session-id", "x-opencode-session", "x-session-affinity", "session_id", "session-id")
"""Headers in which clients name a conversation by themselves."""
CLIENT_AGENT = "x-claude-code-agent-id"
QUICKER = 8
"""Parsing and hashing take about 4 ms a megabyte, so a body may be this much larger before it is worth a thread."""
_WORDS = ("text", *ThinkingBlock.TYPES)


class _Body(Shape):
    """Messages are checked only when they are new."""

    model: Id
    messages: list[Json] = Field(min_length=1, max_length=MAX_MESSAGES)
    max_tokens: StrictInt | None = Field(default=None, ge=0)
    stream: StrictBool | None = None
    system: Content = None
    tools: list[Json] | None = Field(default=None, max_length=MAX_TOOLS)
    tool_choice: Json | None = None
    betas: list[str] | None = None


@dataclass(frozen=True)
class ClientRequest:
    body: Json
    size: int
    tenant: str
    user: str | None
    scope: str | None
    policy: Policy
    caller: str
    """A hash of the credential, user, scope and session header. Histories of two callers never match."""
    guest: str
    """The same hash without the user."""
    root: str
    """The id of the session that the conversation starts in, unless another got there first."""
    named: bool
    """Whether a header gave that id."""
    agent: str
    """The sub-agent that is asking, if the client says so."""
    summarises: bool
    messages: list[Json]
    prefill: list[Json]
    """A last message, if it is text for the model to continue. It is sent as it is, and stored with the reply."""
    prefixes: dict[int, str]
    prompt: str
    """A hash of the system prompt and tools."""

    @property
    def root_key(self) -> Key:
        return Key.session(self.tenant, token(self.root), self.user)

    @property
    def retrieves(self) -> bool:
        """Whether its window draws on things outside the session, which may have changed since it was last sent."""
        return bool(self.user or self.policy.collections)

    @property
    def kind(self) -> str:
        """Tells an agent from the sub-agents and side requests that share its session header."""
        names = sorted(str(tool.get("name")) for tool in self.body.get("tools") or () if not tool.get("defer_loading"))
        return fingerprint(self.agent, names or prompt_print(self.body.get("system"), ()))

    def before_login(self) -> "ClientRequest":
        return replace(self, user=None, caller=self.guest, prefixes=prefixes(self.guest, self.messages))


def read_call(data: bytes, headers: Mapping[str, str], tenant: str, settings: Settings) -> ClientRequest:
    """Raises `FourfoldError`, which names the field or header at fault."""
    if headers.get("content-encoding", "identity") != "identity":
        raise FourfoldError.of("invalid_request", "Send the body without compression.", "content-encoding")
    body = read_object(data)
    if body.get("thread"):
        raise FourfoldError.of("invalid_request", "Leave it out, and send the whole history.", "thread")
    try:
        _Body.model_validate(body)
    except ValidationError as failure:
        raise FourfoldError.invalid(failure) from None
    messages = body["messages"]
    check_message(messages, len(messages) - 1)
    last = as_blocks(messages[-1].get("content"))
    is_prefill = len(messages) > 1 and messages[-1]["role"] == "assistant" and last and last[-1]["type"] in _WORDS
    messages, prefill = (messages[:-1], messages[-1:]) if is_prefill else (messages, [])
    session, scope = _id(headers, SESSION, MAX_ROOT) or _clients_own(headers), _id(headers, SCOPE)
    user = _id(headers, USER) or settings.proxy_user
    credential = headers.get("x-api-key") or headers.get("authorization", "").removeprefix("Bearer ")
    caller = fingerprint(tenant, credential, user, scope, session)
    hashes = prefixes(caller, messages)
    return ClientRequest(
        body=body,
        size=len(data),
        tenant=tenant,
        user=user,
        scope=scope,
        policy=_policy(body, headers, settings, prefill),
        caller=caller,
        guest=fingerprint(tenant, credential, None, scope, session),
        root=session or OPENING + hashes[1],
        named=bool(session),
        agent=headers.get(CLIENT_AGENT, ""),
        summarises=asks_for_summary(body),
        messages=messages,
        prefill=prefill,
        prefixes=hashes,
        prompt=prompt_print(body.get("system"), body.get("tools") or ()),
    )


def check_message(messages: list[Json], place: int) -> None:
    try:
        MessageShape.model_validate(messages[place])
    except ValidationError as failure:
        raise _within(f"messages.{place}", failure) from None


def _policy(body: Json, headers: Mapping[str, str], settings: Settings, prefill: list[Json]) -> Policy:
    """The request's own wishes, under the setting, under the header."""
    marked = [body, *as_blocks(body["messages"][-1].get("content")), *as_blocks(body.get("system"))]
    long = any(isinstance(mark := item.get("cache_control"), dict) and mark.get("ttl") == "1h" for item in marked)
    policy = Policy(max_tools=None, cache="1h" if long else "5m")
    if settings.proxy_policy:
        policy = policy.merged(settings.proxy_policy.model_dump(exclude_unset=True))
    if asked := headers.get(POLICY):
        try:
            policy = policy.merged(read_object(asked.encode("latin-1"), POLICY))
        except ValidationError as failure:
            raise _within(POLICY, failure) from None
    fixed: Json = {} if body.get("max_tokens") is None else {"reply_tokens": body["max_tokens"]}
    if body.get("context_management") or body.get("compaction"):
        fixed["compression"] = "fourfold"  # The field is taken, so the provider cannot be asked to keep the budget.
    if (body.get("tool_choice") or {}).get("type") == "tool":
        fixed["max_tools"] = None  # The tool that is forced must be on offer.
    if _bars_own_tools(body):
        fixed["own_tools"] = ()
    if prefill:
        fixed["budget"] = max(1, policy.budget - len(to_json(prefill)) // 2)
    return policy.model_copy(update=fixed)


def _bars_own_tools(body: Json) -> bool:
    """The reply must be one particular call, or the request has no tools and says what its reply must be."""
    choice, output = (body.get("tool_choice") or {}).get("type"), body.get("output_config")
    shaped = body.get("output_format") or (isinstance(output, dict) and output.get("format"))
    return choice == "tool" or bool(not body.get("tools") and (shaped or choice))


def _clients_own(headers: Mapping[str, str]) -> str | None:
    """These headers are not ours to refuse, so a value that is no id is hashed into one."""
    value = next(filter(None, map(headers.get, CLIENT_SESSIONS)), None)
    return value if value is None or (value.isascii() and len(value) <= MAX_ROOT) else fingerprint(value)


def _id(headers: Mapping[str, str], name: str, limit: int = 256) -> str | None:
    try:
        value = headers.get(name, "").encode("latin-1").decode()
    except UnicodeDecodeError:
        raise FourfoldError.of("invalid_request", "Send it in UTF-8, or keep to ASCII.", name) from None
    if len(value) > limit:
        raise FourfoldError.of("invalid_request", f"It may have up to {limit} characters.", name)
    return value or None


def _within(field: str, failure: ValidationError) -> FourfoldError:
    inner = FourfoldError.invalid(failure).error
    return FourfoldError.of("invalid_request", inner.message.partition(": ")[2], f"{field}.{inner.field}")
