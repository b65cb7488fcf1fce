"""Whether a turn may enter a session, and the event that stores it."""

from datetime import datetime, timedelta
from typing import Any

from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_json

from fourfold.core.window.calibration import Lesson, billed, lesson_from
from fourfold.core.window.content import block_tokens, published_total, system_blocks
from fourfold.core.window.formats import format_named
from fourfold.core.window.formats.responses import portable_tool
from fourfold.core.window.frame import tool_name, tool_tokens
from fourfold.core.window.intake import blocks_of, published_blocks
from fourfold.core.window.loading import reads_the_same
from fourfold.core.window.models import budget_of, raw_budget, scaled
from fourfold.core.window.own_tools import most_tools, own_calls
from fourfold.core.window.state import evolve
from fourfold.core.window.withdrawal import afresh, is_reply, rewound
from fourfold_schemas.base import Format, Json, Time
from fourfold_schemas.errors import FourfoldError
from fourfold_schemas.isolation import MAX_SUBTASKS, Subtask
from fourfold_schemas.log import Accepted, Plan, Prompt, Setup, State, Surroundings, Ticket
from fourfold_schemas.messages import Message
from fourfold_schemas.numbers import Numbers
from fourfold_schemas.turns import MAX_SCRATCHPAD, Delegation, Turn
from fourfold_schemas.window import Part

MAX_PENDING = 256
"""Appends skip the workers until this many messages, or a budget's worth, are waiting."""
LEAST_ROOM = 16

_TIME: TypeAdapter[datetime] = TypeAdapter(Time)


def ticket_for(turn: Turn, attempt: int, now: datetime, timeout: float) -> Ticket:
    deadline = now + timedelta(seconds=turn.timeout or timeout)
    return Ticket(turn_id=turn.turn_id or "", digest=turn.digest(), mode=turn.mode, attempt=attempt, deadline=deadline)


def admit(state: State, turn: Turn, ticket: Ticket, now: datetime, then: State | None = None) -> Accepted:
    """Raises `FourfoldError` for a turn that must not be stored. `then` is the state before the turn it replaces."""
    answers_window = turn.model in (None, state.setup.model) and not (then or turn.compacted)
    lesson = lesson_from(state, turn.usage, turn.messages) if turn.usage and answers_window else Lesson()
    setup = _setup(state, turn, lesson)
    if then and turn.scratchpad is None:
        setup = setup.model_copy(update={"scratchpad": then.setup.scratchpad})
    messages = _messages(state, turn, setup.format, now)
    prompt = _prompt(state, turn, messages, setup.format)
    if setup is not state.setup or prompt is not state.prompt:
        _check_room(setup, prompt)
    event = Accepted(
        ticket=ticket,
        messages=messages,
        scope=setup.scope,
        setup=None if setup == state.setup else setup,
        prompt=None if prompt == state.prompt else prompt,
        context=_context(state, turn, then),
        billed=billed(turn.usage) if turn.usage else None,
        reads_the_same=prompt != state.prompt and not then and reads_the_same(state, prompt),
        prices=lesson.prices,
        restart=rewound(then, state) if then else afresh(state, messages) if turn.compacted else None,
        withdrawn=_withdrawn(state, messages, then),
    )
    return _routed(state, event, turn)


def readmit(state: State, turn: Turn, ticket: Ticket) -> Accepted:
    """Another attempt at a turn whose messages are stored already."""
    return _routed(state, Accepted(ticket=ticket, scope=state.setup.scope), turn)


def subtasks(call: Part) -> tuple[Subtask, ...]:
    """The tasks of a `fourfold_delegate` call. Raises `FourfoldError` with words that the model can act on."""
    try:
        tasks = Delegation(tasks=call.as_call.input.get("tasks", ())).tasks
    except ValidationError as failure:
        raise FourfoldError.invalid(failure) from None
    if not tasks:
        raise FourfoldError.of("invalid_request", "Give at least one task.", "tasks")
    return tasks


def scratchpad_text(call: Part) -> str | None:
    """What a `fourfold_scratchpad` call writes, if it is well formed."""
    text = call.as_call.input.get("text")
    return text if isinstance(text, str) and len(text) <= MAX_SCRATCHPAD else None


def _context(state: State, turn: Turn, then: State | None) -> Surroundings | None:
    """A turn that replaces others and gives none goes back to the context before them."""
    given = turn.context
    if given is None and then and then.context != state.context:
        return then.context or Surroundings(text="", n=0)
    if given is None or (given == (state.context.text if state.context else "") and not then):
        return None
    return Surroundings(text=given, n=state.messages + len(turn.messages))


def _withdrawn(state: State, messages: tuple[Message, ...], then: State | None) -> Numbers | None:
    numbers = [*range(then.messages + 1, state.messages + 1)] if then else []
    if state.forgetting:
        numbers += [message.n for message in messages if is_reply(message)][:1]
    return Numbers.of(numbers) if numbers else None


def _routed(state: State, event: Accepted, turn: Turn) -> Accepted:
    """Decide which workers the turn needs, and apply what the model wrote to its scratchpad."""
    if turn.mode == "delegate":
        return event.model_copy(update={"plan": Plan(tasks=turn.tasks)})
    after = evolve(state, event, 0)
    if turn.mode == "append":
        waiting = published_total(after.pending)
        small = len(after.pending) <= MAX_PENDING and waiting <= raw_budget(after.setup)
        return event.model_copy(update={"done": small})
    if not (after.messages or after.window.parts):
        raise FourfoldError.of("invalid_request", "A window needs a message. To set up, use mode append.", "messages")
    if not {"delegate", "scratchpad"} & set(after.setup.policy.own_tools):
        return event
    changes: dict[str, Any] = {}
    planned: list[tuple[Subtask, str]] = []
    for own, call in own_calls(after):
        if own == "scratchpad" and (text := scratchpad_text(call)) is not None:
            changes["setup"] = after.setup.model_copy(update={"scratchpad": text})
        elif own == "delegate" and turn.mode == "window":
            try:
                more = [(task, call.as_call.id) for task in subtasks(call)]
            except FourfoldError:
                continue
            planned += more if len(planned) + len(more) <= MAX_SUBTASKS else []
    if planned:
        changes["plan"] = Plan(tasks=tuple(task for task, _ in planned), calls=tuple(call for _, call in planned))
    return event.model_copy(update=changes)


def _setup(state: State, turn: Turn, lesson: Lesson) -> Setup:
    setup = state.setup
    if setup.user and turn.user not in (None, setup.user):
        raise FourfoldError.of("conflict", "This session belongs to another user. Start a new session.", "user")
    given = {name: getattr(turn, name) for name in ("user", "scope", "format", "model", "scratchpad")}
    changes = {name: value for name, value in given.items() if value is not None}
    if turn.policy:
        changes["policy"] = setup.policy.merged(turn.policy.model_dump(exclude_unset=True))
    if turn.model not in (None, setup.model):
        changes |= {"measured_scale": None, "tool_cost": None}
    changes |= lesson.setup
    return setup.model_copy(update=changes) if changes else setup


def _messages(state: State, turn: Turn, format: Format, now: datetime) -> tuple[Message, ...]:
    opening = not state.window.parts and all(message.preamble for message in state.pending)
    messages = []
    for place, published in enumerate(turn.messages):
        format_named(format).check(published, f"messages.{place}")
        role = format_named(format).read_role(published)
        opening = opening and role == "system" and bool(published.get("content"))
        messages.append(
            Message(
                n=state.messages + place + 1,
                role=role,
                at=now if published.get("at") is None else _TIME.validate_python(published["at"]),
                format=format,
                published=published,
                tokens=tuple(map(block_tokens, published_blocks(published, format))),
                preamble=opening,
            )
        )
    return tuple(messages)


def _prompt(state: State, turn: Turn, messages: tuple[Message, ...], format: Format) -> Prompt:
    prompt = state.prompt
    changes: dict[str, Any] = {}
    opening = tuple(_opening(message) for message in messages if message.preamble)
    replaced = turn.system not in (None, prompt.system)
    if replaced or opening:
        system, preamble = (turn.system, opening) if replaced else (prompt.system, prompt.preamble + opening)
        blocks = system_blocks(system, preamble)
        changes |= {"system": system, "preamble": preamble, "system_tokens": sum(map(block_tokens, blocks))}
    tools = prompt.tools if turn.tools is None else tuple(turn.tools)
    if state.setup.format == "responses" != format:
        tools = tuple(map(portable_tool, tools))
    if tools != prompt.tools or format != state.setup.format:
        sizes = _tool_sizes(tools, format)
        deferred = {
            name: size for (name, size), tool in zip(sizes.items(), tools, strict=True) if _is_deferred(tool, format)
        }
        changes |= {"tools": tools, "tool_tokens": sizes | dict.fromkeys(deferred, 0), "deferred_tokens": deferred}
    if not changes:
        return prompt
    prompt = prompt.model_copy(update=changes)
    return prompt.model_copy(update={"size": len(to_json([prompt.system, prompt.preamble, prompt.tools]))})


def _opening(message: Message) -> Json:
    """A system message that opens the session, with its content in the internal form."""
    published = message.published
    return published | {"content": blocks_of(message)} if isinstance(published["content"], list) else published


def _is_deferred(tool: Json, format: Format) -> bool:
    return bool(tool.get("defer_loading")) and format_named(format).DEFERS_TOOLS


def _tool_sizes(tools: tuple[Json, ...], format: Format) -> dict[str, int]:
    sizes: dict[str, int] = {}
    allowed = format_named(format).TOOL_NAME
    for place, tool in enumerate(tools):
        name = tool_name(tool) or (tool.get("type") if tool.get("type") != "function" else None)
        if not isinstance(name, str) or not allowed.fullmatch(name):
            message = f"The provider takes only names that match {allowed.pattern}."
            raise FourfoldError.of("invalid_request", message, f"tools.{place}.name")
        if name in sizes:
            raise FourfoldError.of("invalid_request", f"Two tools are named {name}.", f"tools.{place}.name")
        sizes[name] = tool_tokens(tool, format)
    return sizes


def _check_room(setup: Setup, prompt: Prompt) -> None:
    """Refuse a prompt that leaves no room in any window, so that the session keeps the one that it had."""
    budget = budget_of(setup)
    if budget <= 0:
        raise FourfoldError.of("over_budget", "It takes the model's whole window.", "policy.reply_tokens")
    limit = most_tools(State(setup=setup, prompt=prompt))
    tools = sum(prompt.tool_tokens.values()) if limit is None or len(prompt.tools) <= limit else 0
    for field, what, tokens in (
        ("system", "The system prompt takes", prompt.system_tokens),
        ("tools", "The system prompt and tools take", prompt.system_tokens + tools),
    ):
        if tokens and tokens + LEAST_ROOM > raw_budget(setup):
            message = f"{what} {scaled(setup, tokens)} tokens, which leaves no room in a budget of {budget}."
            raise FourfoldError.of("over_budget", f"{message} Shorten it, or raise policy.budget.", field)
