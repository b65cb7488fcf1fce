"""One request to a drop-in endpoint, read into what Fourfold needs of it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from pydantic import ValidationError
from pydantic_core import to_json

from fourfold.core.text.json_reader import read_object
from fourfold.core.window.frame import tool_name
from fourfold.proxy.apis.base import Api, Asked, within
from fourfold.proxy.compaction import asks_for_summary
from fourfold.proxy.history import fingerprint, prefixes, prompt_print
from fourfold.proxy.passing import TAIL, Passing, candidates
from fourfold.settings import Settings
from fourfold_schemas.base import Json
from fourfold_schemas.branches import MAX_ROOT, OPENING
from fourfold_schemas.errors import FourfoldError
from fourfold_schemas.policy import Policy
from fourfold_schemas.subjects import Key, token

SESSION, USER, SCOPE, POLICY = (f"x-fourfold-{name}" for name in ("session", "user", "scope", "policy"))
CLIENT_SESSIONS = ("x-claude-code-session-id", "x-opencode-session", "x-session-affinity", "session_id", "session-id")
"""Headers in which clients name a conversation by themselves."""
CLIENT_AGENT = "x-claude-code-agent-id"
QUICKER = 8
"""Parsing and hashing take about 4 ms a megabyte, so a body may be this much larger before it is worth a thread."""


@dataclass(frozen=True)
class ClientRequest:
    api: Api
    body: Json
    asked: Asked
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
    prefixes: dict[int, str]
    passing: dict[str, Passing]
    readings: dict[str, str]
    """The history's hash without each of `passing`, and under the empty name with all of it."""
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
        names = sorted(str(tool_name(tool)) for tool in self.asked.tools if not tool.get("defer_loading"))
        return fingerprint(self.agent, names or prompt_print(self.asked.system, ()))

    @property
    def prompt_fields(self) -> Json:
        return {"system": self.asked.system or [], "tools": self.asked.tools}

    def root_without(self, place: str) -> Key:
        """The root of the next request, if the text at this place is dropped from it."""
        if self.named or not place or len(self.messages) > TAIL:
            return self.root_key
        return replace(self, root=OPENING + prefixes(self.caller, self.passing[place].tail, {})[0][1]).root_key

    def check(self, place: int) -> None:
        self.api.check_at(self.messages, place, self.asked.first)

    def before_login(self) -> "ClientRequest":
        return replace(self, user=None, caller=self.guest, prefixes=prefixes(self.guest, self.messages, {})[0])


def read_call(api: Api, data: bytes, headers: Mapping[str, str], tenant: str, settings: Settings) -> ClientRequest:
    """Raises `FourfoldError`, which names the field or header at fault."""
    if headers.get("content-encoding", "identity") != "identity":
        raise FourfoldError.of("invalid_request", "Send the body without compression.", "content-encoding")
    body = read_object(data)
    try:
        asked = api.read(body)
    except ValidationError as failure:
        raise FourfoldError.invalid(failure) from None
    session, scope = _id(headers, SESSION, MAX_ROOT) or _clients_own(headers), _id(headers, SCOPE)
    user = _id(headers, USER) or settings.proxy_user
    credential = headers.get("x-api-key") or headers.get("authorization", "").removeprefix("Bearer ")
    # A session has one format, so the histories of two APIs must not match.
    whose = credential if api.format == "anthropic" else [api.format, credential, headers.get("api-key")]
    caller = fingerprint(tenant, whose, user, scope, session)
    passing = candidates(api, asked.messages)
    hashes, readings = prefixes(caller, asked.messages, {place: one.tail for place, one in passing.items()})
    return ClientRequest(
        api=api,
        body=body,
        asked=asked,
        size=len(data),
        tenant=tenant,
        user=user,
        scope=scope,
        policy=_policy(asked, headers, settings),
        caller=caller,
        guest=fingerprint(tenant, whose, None, scope, session),
        root=session or OPENING + hashes[1],
        named=bool(session),
        agent=headers.get(CLIENT_AGENT, ""),
        summarises=asks_for_summary(body | {"messages": asked.messages + asked.prefill}),
        messages=asked.messages,
        prefixes=hashes,
        passing=passing,
        readings=readings | {"": hashes[len(asked.messages)]},
        prompt=prompt_print(asked.system, asked.tools),
    )


def _policy(asked: Asked, headers: Mapping[str, str], settings: Settings) -> Policy:
    """The request's own wishes, under the setting, under the header."""
    policy = Policy(max_tools=None, **asked.wishes)
    if settings.proxy_policy:
        policy = policy.merged(settings.proxy_policy.model_dump(exclude_unset=True))
    if given := headers.get(POLICY):
        try:
            policy = policy.merged(read_object(given.encode("latin-1"), POLICY))
        except ValidationError as failure:
            raise within(POLICY, failure) from None
    room = {"budget": max(1, policy.budget - len(to_json(asked.prefill)) // 2)} if asked.prefill else {}
    return policy.model_copy(update=asked.needs | room)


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
