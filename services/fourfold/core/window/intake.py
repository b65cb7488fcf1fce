"""Stored messages become parts, repaired so that the provider accepts them."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from fourfold.core.window.content import added, block_tokens, compact_json, recast, text_block, unmarked
from fourfold.core.window.formats import format_named
from fourfold.core.window.references import exact_text, reference
from fourfold_schemas.base import Format, Json
from fourfold_schemas.blocks import ResultBlock, TextBlock
from fourfold_schemas.log import State
from fourfold_schemas.messages import Message
from fourfold_schemas.receipt import Edit
from fourfold_schemas.window import Answer, Part

_UNSAFE = re.compile(r"[^a-zA-Z0-9_-]")
NO_RESULT = Answer(content="No result was recorded for this call.", is_error=True)


def published_blocks(published: Json, format: Format) -> list[Json]:
    return format_named(format).read_blocks(published)


def blocks_of(message: Message) -> list[Json]:
    """A stored message in the internal form. References count these blocks."""
    return published_blocks(message.published, message.format)


def is_spoken(part: Part) -> bool:
    """Whether a person wrote this part."""
    return part.role == "user" and part.ref is not None and not part.is_result and part.kind != "repair"


@dataclass
class Intake:
    """The parts that extend a window."""

    parts: list[Part] = field(default_factory=list)
    repairs: list[Edit] = field(default_factory=list)
    last_calls: list[Part] = field(default_factory=list)
    """The calls of the assistant's latest reply whose results are not in the window yet."""


def intake(state: State, answers: Mapping[str, Answer] | None = None, *, final: bool = True) -> Intake:
    """Place the pending messages. Unless `final`, no request follows, and the last calls may stay open."""
    builder = _Builder(state.window.parts, answers or {})
    for message in state.pending:
        if not message.preamble:
            builder.take(list(_parts(message)))
    if final:
        builder.finish(state.messages)
    else:
        builder.pause()
    return builder.result


def _parts(message: Message) -> Iterator[Part]:
    published, blocks, format = message.published, blocks_of(message), format_named(message.format)
    fields = format.read_extra(published)
    extra = {message.format: fields} if fields else None
    calls = format.read_calls(published)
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
            native=native,
            extra=None if kept else extra,
        )
        kept = True
    if not kept and extra and message.role == "system" and format.HAS_BARE_SYSTEM:
        yield Part(role="system", n=message.n, block={}, tokens=block_tokens({}), extra=extra)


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

    def __init__(self, window: Sequence[Part], answers: Mapping[str, Answer]) -> None:
        self.window, self.answers, self.result = window, answers, Intake()
        self.held: list[Part] = []
        self.ids: set[str] | None = None
        self.last = window[-1] if window else None
        answered = set()
        self.open: list[Part] = []
        for part in reversed(window):
            if part.is_result and not self.open:
                answered.add(part.as_result.call_id)
            elif part.role != "assistant":
                break
            elif part.is_call and part.as_call.id not in answered:
                self.open.insert(0, part)
        self.result.last_calls = list(self.open)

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
        paused = last and (last.type in ("server_tool_use", "compaction") or str(last.type).endswith("_tool_result"))
        if last is None or (last.role == "assistant" and not paused):
            self._repair("A request must end with the user, so a user message was added.", last)
            self._emit(added("repair", n, "[Continue.]"))

    def _assistant(self, part: Part) -> None:
        if part.is_call:
            part = self._identified(part)
            self.open.append(part)
            self.result.last_calls.append(part)
        elif part.type in (ResultBlock.TYPE, "document", "image", "image_url", "file"):
            text = exact_text([part.block]) or f"[{part.type} stored as {part.ref}]"
            part = self._as_text(part, "The assistant may not send this block", text)
        self._emit(part)

    def _identified(self, call: Part) -> Part:
        """The call under an id that is valid, and unique in the window."""
        if self.ids is None:
            self.ids = {part.as_call.id for part in self.window if part.is_call}
        published = call.as_call.id
        id, name = _UNSAFE.sub("_", published) or "call", _UNSAFE.sub("_", call.as_call.name)[:128]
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
            text = f"[A tool result that answers no open call]\n{exact_text([part.block])}"
            self.held.append(self._as_text(part, "A tool result answered no open call", text))
            return
        self.open.remove(call)
        if answer := self.answers.get(call.as_call.id):
            part = self._answered(call, answer, part.n)
        elif call.call is not None:
            part = part.model_copy(update={"block": part.as_result.answering(call.as_call.id)})
        self._emit(part)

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
        content = given.content if isinstance(given.content, str) else list(given.content)
        block = ResultBlock.make(call.as_call.id, content, given.is_error)
        tokens = block_tokens(block) + given.hidden_tokens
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
        self.result.parts.append(part)
        self.last = part
