"""Stored messages become parts, repaired so that the provider accepts them."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from fourfold.core.text.tokens import count, tail
from fourfold.core.window.content import added, block_tokens, compact_json, json_tokens, recast, text_block, unmarked
from fourfold.core.window.formats import format_named
from fourfold.core.window.loading import loaded_by
from fourfold.core.window.models import raw_budget
from fourfold.core.window.references import exact_text, reference
from fourfold_schemas.base import Format, Json
from fourfold_schemas.blocks import CallBlock, ItemBlock, ResultBlock, ServerCallBlock, ServerResultBlock, TextBlock
from fourfold_schemas.log import State
from fourfold_schemas.messages import Message
from fourfold_schemas.receipt import Edit
from fourfold_schemas.window import Answer, Part

_UNSAFE = re.compile(r"[^a-zA-Z0-9_-]")
_REASONING_SHARE = 3
"""One reply's reasoning may take the budget divided by this."""
NO_RESULT = Answer(content="No result was recorded for this call.", is_error=True)


def published_blocks(published: Json, format: Format) -> list[Json]:
    return format_named(format).read_blocks(published)


def blocks_of(message: Message) -> list[Json]:
    """A stored message in the internal form. References count these blocks."""
    return published_blocks(message.published, message.format)


def is_spoken(part: Part) -> bool:
    """Whether a person wrote this part."""
    return part.role == "user" and part.ref is not None and not part.is_result and part.kind != "repair"


def is_pause(part: Part) -> bool:
    """Whether the provider carries on from a reply that ends with this part."""
    return part.type in (*ServerCallBlock.TYPES, "compaction") or ServerResultBlock.matches(part.block)


def result_for(call: Part, answer: Answer) -> Json:
    content = answer.content if isinstance(answer.content, str) else list(answer.content)
    toolset = {"toolset_name": name} if (name := call.block.get("toolset_name")) else {}
    return ResultBlock.make(call.as_call.id, content, answer.is_error) | toolset


@dataclass
class Intake:
    """The parts that extend a window."""

    parts: list[Part] = field(default_factory=list)
    repairs: list[Edit] = field(default_factory=list)
    last_calls: list[Part] = field(default_factory=list)
    """The calls of the assistant's latest reply whose results are not in the window yet."""


def intake(state: State, answers: Mapping[str, Answer] | None = None, *, final: bool = True) -> Intake:
    """Place the pending messages. Unless `final`, no request follows, and the last calls may stay open."""
    builder = _Builder(state, answers or {})
    for message in state.pending:
        if not message.preamble:
            builder.take([*builder.reasoning(message), *parts] if (parts := list(_parts(message))) else [])
    if final:
        builder.finish(state.messages)
    else:
        builder.pause()
    return builder.result


def _parts(message: Message) -> Iterator[Part]:
    published, blocks, format = message.published, blocks_of(message), format_named(message.format)
    fields = {key: value for key, value in format.read_extra(published).items() if key not in format.REASONING_FIELDS}
    extra = {message.format: fields} if fields else None
    calls = format.read_natives(published)
    natives = [*[None] * (len(blocks) - len(calls)), *calls]
    kept = False
    for place, (block, tokens, native) in enumerate(zip(blocks, message.tokens, natives, strict=True)):
        if _is_blank(block):
            continue
        yield Part(
            role=message.role,
            n=message.n,
            ref=reference(message.n, place, len(blocks)),
            block=_tidied(block),
            tokens=tokens,
            pin=bool(published.get("pin")),
            plain=isinstance(published.get("content"), str),
            native=native or None,
            extra=None if kept else extra,
        )
        kept = True
    if not kept and extra and message.role == "system" and format.HAS_BARE_SYSTEM:
        yield Part(role="system", n=message.n, block={}, tokens=block_tokens({}), extra=extra)


def stray_text(result: Part) -> str:
    return f"[A tool result that answers no open call]\n{exact_text([result.block])}"


def _free(part: Part) -> Part:
    """What running code calls, and what it gets back, is never shown to the model."""
    return part.model_copy(update={"tokens": 0})


def _is_blank(block: Json) -> bool:
    return TextBlock.matches(block) and not block["text"].strip()


def _tidied(block: Json) -> Json:
    block = unmarked(block)
    if ResultBlock.matches(block):
        if isinstance(content := block.get("content"), list):
            block["content"] = [item for item in content if not _is_blank(item)]
        elif content is None:
            block.pop("content", None)
        if block.get("is_error") and not block.get("content"):
            block["content"] = "Error"
    return block


class _Builder:
    """Keeps each call's result right after it. What else arrives between the two waits in `held`."""

    def __init__(self, state: State, answers: Mapping[str, Answer]) -> None:
        window = state.window.parts
        self.state, self.window, self.answers, self.result = state, window, answers, Intake()
        self.held: list[Part] = []
        self.ids: set[str] | None = None
        self.last = window[-1] if window else None
        answered = set()
        self.open: list[Part] = []
        in_reply = False
        for part in reversed(window):
            if part.is_result and not in_reply:
                answered.add(part.as_result.call_id)
            elif not (in_reply := part.role == "assistant"):
                break
            elif part.is_call and part.as_call.id not in answered:
                self.open.insert(0, part)
        self.result.last_calls = list(self.open)

    @property
    def _most_reasoning(self) -> int:
        return raw_budget(self.state.setup) // _REASONING_SHARE

    def reasoning(self, message: Message) -> list[Part]:
        """A reply's reasoning fields as a part of their own, which stays or leaves with the reply."""
        names = format_named(message.format).REASONING_FIELDS
        fields = {name: value for name in names if (value := message.published.get(name)) is not None}
        if not fields:
            return []
        part = Part(role=message.role, n=message.n, block={}, tokens=0, pin=bool(message.published.get("pin")))
        most, tokens = self._most_reasoning, 0
        for name, value in fields.items():
            size = count(value) if isinstance(value, str) else json_tokens(value)
            if size > most and isinstance(value, str):
                fields[name] = f"[The start is left out.] {tail(value, most)}"
                size = count(fields[name])
                self._repair("A reply's reasoning was too long for the budget, so only its end is sent.", None)
            tokens += size
        return [part.model_copy(update={"extra": {message.format: fields}, "tokens": tokens})]

    def take(self, parts: list[Part]) -> None:
        if parts and parts[0].role == "assistant":
            if self.held or (self.last and self.last.role != "assistant"):
                self._close()
                self.result.last_calls = []
            if self.last is None and parts[0].type != "compaction":
                self._repair("The history opened with the assistant, so a user message was put first.", parts[0])
                self._emit(added("repair", parts[0].n, "[The conversation starts.]"))
            for part in parts:
                self._assistant(part)
            return
        for part in parts:
            if part.is_result:
                self._result(part)
            elif part.is_call or part.is_thinking:
                self.held.append(self._as_text(part, "This block is the assistant's", compact_json(part.block)))
            elif part.is_text and part.block.get("citations"):
                self.held.append(recast(part, "message", text_block(part.block["text"])))
            else:
                self.held.append(part)
        if not self.open:
            self._close()

    def pause(self) -> None:
        if self.held:
            self._close()

    def finish(self, n: int) -> None:
        self._close()
        last = self.last
        if last is None or (last.role == "assistant" and not is_pause(last)):
            self._repair("A request must end with the user, so a user message was added.", last)
            self._emit(added("repair", n, "[Continue.]"))

    def _assistant(self, part: Part) -> None:
        if ItemBlock.matches(part.block) and ItemBlock(part.block).is_reasoning and part.tokens > self._most_reasoning:
            self._repair("A reply's reasoning was too long for the budget, so it is left out.", part)
            part = _free(part)  # The rule book takes it out, and unties the items that came of it.
        elif part.is_call:
            part = _free(self._identified(part)) if part.as_call.runner else self._identified(part)
            self.open.append(part)
            self.result.last_calls.append(part)
        elif part.type in (ResultBlock.TYPE, "document", "image", "image_url", "file"):
            text = exact_text([part.block]) or f"[{part.type} stored as {part.ref}]"
            part = self._as_text(part, "The assistant may not send this block", text)
        self._emit(part)

    def _identified(self, call: Part) -> Part:
        """The call under an id that is valid, and unique in the window."""
        if self.ids is None:
            self.ids = {part.block["id"] for part in self.window if part.block.get("type") == CallBlock.TYPE}
        published = call.as_call.id
        refused = format_named(self.state.setup.format).NOT_IN_CALL_ID
        id = (refused.sub("_", published) if refused else published) or "call"
        name = _UNSAFE.sub("_", call.as_call.name)[:128]
        while id in self.ids:
            id = f"{id[:24]}_{_UNSAFE.sub('_', call.ref or '')}"
        self.ids.add(id)
        if (id, name) == (published, call.as_call.name):
            return call
        self._repair("A tool call's id or name was invalid or repeated, and was changed.", call)
        return recast(call, "message", call.block | {"id": id, "name": name}).model_copy(update={"call": published})

    def _result(self, part: Part) -> None:
        wanted = part.as_result.call_id
        call = next((c for c in self.open if wanted in (c.call, c.as_call.id)), None)
        if call is None:
            if running := self._running(wanted):
                self._emit(part.model_copy(update={"block": part.as_result.answering(running)}))
            else:
                self.held.append(self._as_text(part, "A tool result answered no open call", stray_text(part)))
            return
        self.open.remove(call)
        if answer := self.answers.get(call.as_call.id):
            part = self._answered(call, answer, part.n)
        elif call.call is not None:
            part = part.model_copy(update={"block": part.as_result.answering(call.as_call.id), "native": None})
        self._emit(_free(part) if call.as_call.runner else part)

    def _running(self, published: str) -> str | None:
        """The id in the window of the call published under this one, if its latest result said that more follow."""
        latest: dict[str, Part] = {}
        for part in reversed((*self.window, *self.result.parts)):
            if part.is_result:
                latest.setdefault(part.as_result.call_id, part)
            elif part.is_call and published in (part.call, part.as_call.id):
                result = latest.get(part.as_call.id)
                return part.as_call.id if result and result.as_result.is_running else None
        return None

    def _close(self) -> None:
        for call in self.open:
            answer = self.answers.get(call.as_call.id)
            if answer is None:
                self._repair("A tool call had no result, so an error result was added.", call)
            self._emit(self._answered(call, answer, self.last.n if self.last else call.n))
        self.open = []
        for part in self.held:
            self._emit(part)
        self.held = []

    def _answered(self, call: Part, answer: Answer | None, n: int) -> Part:
        given = answer or NO_RESULT
        block = result_for(call, given)
        tokens = 0 if call.as_call.runner else block_tokens(block) + given.hidden_tokens
        if answer is None:
            return Part(role="user", kind="repair", n=n, block=block, tokens=tokens)
        part = Part(role="user", kind="answer", n=n, ref=call.ref, block=block, tokens=tokens)
        return part.model_copy(update={"sources": answer.sources, "quotes": answer.quotes})

    def _as_text(self, part: Part, why: str, text: str) -> Part:
        self._repair(f"{why}, so it is shown as text.", part)
        return recast(part, "repair", text_block(text)).model_copy(update={"extra": None})

    def _repair(self, detail: str, part: Part | None) -> None:
        refs = (part.ref,) if part and part.ref else ()
        self.result.repairs.append(Edit(move="write", type="repaired", detail=detail, refs=refs))

    def _emit(self, part: Part) -> None:
        if (deferred := self.state.prompt.deferred_tokens) and (names := loaded_by(part.block)):
            part = part.model_copy(update={"tokens": part.tokens + sum(deferred.get(name, 0) for name in names)})
        self.result.parts.append(part)
        self.last = part
