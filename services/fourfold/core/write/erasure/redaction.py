"""A session's events as they would be without one message.

Whatever Fourfold made from the message goes whole. A later reply, and the result of a call in it, only lose what they
repeat: the words that nothing else in the session supplied. A person's other messages are never changed.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from fourfold.core.window.carry import without
from fourfold.core.window.content import block_tokens, leaves, recast, reworded, system_blocks, text_block
from fourfold.core.window.intake import blocks_of
from fourfold.core.window.references import parse_reference
from fourfold.core.window.withdrawal import ERASED, blanked, blanked_parts
from fourfold.core.write.erasure.wording import MASK, Wording, texts_in
from fourfold_schemas.base import Json
from fourfold_schemas.blocks import CallBlock, ResultBlock, ThinkingBlock
from fourfold_schemas.handover import Carry, Note
from fourfold_schemas.isolation import Finding
from fourfold_schemas.log import Accepted, Event, Found, Joined, Noted, Plan, Prompt, Windowed, Withdrawn
from fourfold_schemas.messages import Message
from fourfold_schemas.selection import Hit
from fourfold_schemas.window import Answer, Part

_LEFT_OUT = "[Left out: it quoted a message that has been erased.]"
_NO_FINDING = Finding(status="failed", detail="It rested on a message that has been erased.")


@dataclass(frozen=True)
class Trace:
    """How a message is recognised in any session."""

    wording: Wording
    shows: Callable[[str], bool]
    """Whether the hit with this id shows the message, a reply that repeats it, or a memory that came from it."""


def says_the_same(one: Message, other: Message) -> bool:
    return one.role == other.role and [*map(_said, blocks_of(one))] == [*map(_said, blocks_of(other))]


def _said(block: Json) -> Json:
    return {name: value for name, value in block.items() if value is not None and name != "cache_control"}


class Redactor:
    """Takes one session's events in order, from its first. `n` is the message, if this session holds it."""

    def __init__(self, trace: Trace, n: int | None = None) -> None:
        self._trace, self._wording, self._n = trace, trace.wording, n
        self._original: Message | None = None
        self._secret = set(trace.wording.values)
        """The message's values that nothing else has supplied so far."""
        self._exposed = self._replying = False
        """Whether the model has seen the message at all, and whether it has since the person last spoke."""
        self._erased: dict[int, str] = {}
        self._echoes: dict[int, tuple[frozenset[str], bool]] = {}
        self._calls: set[str] = set()
        """Those whose input came from the message, or named it by reference."""
        self._tasks: set[int] = set()
        self.repeated: set[str] = set()
        """The values that replies had taken from the message."""

    @property
    def changed(self) -> set[int]:
        return self._erased.keys() | self._echoes.keys()

    @property
    def erased(self) -> set[int]:
        return set(self._erased)

    @property
    def exposed(self) -> bool:
        return self._exposed

    @property
    def unsupplied(self) -> Wording:
        """All that the events before the message leave behind. With it, another redactor can start at the message."""
        return replace(self._wording, values=frozenset(self._secret))

    def take(self, event: Event) -> Event | None:
        """The event as it is to be stored, or None if it goes whole."""
        match event:
            case Accepted():
                return self._accepted(event)
            case Windowed():
                return self._windowed(event)
            case Found() if self._exposed:
                return event.model_copy(update={"finding": self._finding(event.finding, event.index in self._tasks)})
            case Joined() if self._exposed:
                found = (self._finding(finding, at in self._tasks) for at, finding in enumerate(event.findings))
                return event.model_copy(update={"findings": tuple(found)})
            case Withdrawn() if self._exposed:
                rest = {n: self._masked(text) for n, text in event.rest.items() if n not in self._erased}
                return event.model_copy(update={"rest": rest, "scratchpad": self._masked(event.scratchpad)})
            case Noted() if self._exposed:  # A model's note may have it in other words.
                return Noted(note=Note(), cost=event.cost) if event.cost else None
        return event

    def _accepted(self, event: Accepted) -> Accepted:
        changes: dict[str, Any] = {}
        if restart := event.restart:
            parts, carry = self._parts(restart.window.parts), self._carry(restart.window.carry)
            window = restart.window.model_copy(update={"parts": parts, "carry": carry})
            changes["restart"] = restart.model_copy(update={"window": window, "pending": self._again(restart.pending)})
        if event.prompt:
            self._supplied([event.prompt.system, event.prompt.tools])
        compacted = event.restart is not None and not event.withdrawn
        changes["messages"] = tuple(self._message(message, compacted) for message in event.messages)
        if self._exposed:
            if setup := event.setup:
                changes["setup"] = setup.model_copy(update={"scratchpad": self._masked(setup.scratchpad)})
            if context := event.context:
                changes["context"] = context.model_copy(update={"text": self._masked(context.text)})
            changes |= {"prompt": event.prompt and self._prompt(event.prompt), "plan": self._plan(event.plan)}
        return event.model_copy(update=changes)

    def _message(self, message: Message, compacted: bool) -> Message:
        """A client that has `compacted` its history sends a summary and copies, and not the person's new words."""
        blocks = blocks_of(message)
        calls, results = CallBlock.among(blocks), ResultBlock.among(blocks)
        if message.n == self._n or (compacted and self._original and says_the_same(message, self._original)):
            self._original, self._exposed, self._replying = self._original or message, True, True
            self._erased[message.n] = ERASED
            self._calls.update(call.id for call in calls)
            return blanked(message, ERASED)
        derived = compacted or message.role == "assistant" or any(result.call_id in self._calls for result in results)
        if not (self._exposed and derived):
            self._supplied(message.published)
            self._replying &= message.role != "user" or bool(results)
            return message
        echo = frozenset(self._wording.values_in(message.published) & self._secret), self._replying or compacted
        self._calls.update(call.id for call in calls if self._names_it(call.input) or self._repeats(call.input))
        if self._wording.masked(message.published, *echo) != message.published:
            self._echoes[message.n] = echo
            self.repeated |= echo[0]
        return self._again([message])[0]

    def _again(self, messages: Iterable[Message]) -> tuple[Message, ...]:
        """Messages whose fate is known."""
        return tuple(
            blanked(one, ERASED) if one.n in self._erased else self._echoless(one) if one.n in self._echoes else one
            for one in messages
        )

    def _echoless(self, message: Message) -> Message:
        published = self._wording.masked(message.published, *self._echoes[message.n])
        if isinstance(content := published.get("content"), list):  # Edited thinking would fail its signature.
            published["content"] = [text_block(MASK) if ThinkingBlock.matches(block) else block for block in content]
        message = message.model_copy(update={"published": published})
        return message.model_copy(update={"tokens": tuple(map(block_tokens, blocks_of(message)))})

    def _prompt(self, prompt: Prompt) -> Prompt:
        if not (self._original and self._original.preamble):
            return prompt
        gone, blank = self._original.published, blanked(self._original, ERASED).published
        preamble = tuple(blank if message == gone else message for message in prompt.preamble)
        tokens = sum(map(block_tokens, system_blocks(prompt.system, preamble)))
        return prompt.model_copy(update={"preamble": preamble, "system_tokens": tokens})

    def _plan(self, plan: Plan | None) -> Plan | None:
        if plan is None:
            return None
        self._tasks = {at for at, task in enumerate(plan.tasks) if self._names_it(task.ref)}
        self._calls.update(call for at, call in enumerate(plan.calls) if at in self._tasks)
        said = ({"question": task.question, "text": task.text} for task in plan.tasks)
        tasks = (task.model_copy(update=self._masked(one)) for task, one in zip(plan.tasks, said, strict=True))
        return plan.model_copy(update={"tasks": tuple(tasks)})

    def _windowed(self, event: Windowed) -> Windowed:
        draft, selection = event.draft, event.selection
        parts = self._parts(draft.parts)
        answers = {id: self._answer(id, answer) for id, answer in event.answers.items()}
        hits = {name: tuple(self._hits(getattr(selection, name))) for name in ("history", "memories")}
        reads, findings = draft.reads, event.findings
        if self._exposed:
            reads = tuple(read.model_copy(update={"question": self._masked(read.question)}) for read in reads)
            sources = [self._names_it(read.ref) for read in reads]
            findings = tuple(self._finding(*pair) for pair in zip(findings, sources, strict=False))
        carry = draft.carry and self._carry(draft.carry)
        draft = draft.model_copy(update={"parts": parts, "reads": reads, "carry": carry})
        changes = {"draft": draft, "answers": answers, "findings": findings}
        return event.model_copy(update=changes | {"selection": selection.model_copy(update=hits)})

    def _parts(self, parts: Sequence[Part]) -> tuple[Part, ...]:
        return tuple(kept for part in blanked_parts(parts, self._erased) if (kept := self._part(part)))

    def _part(self, part: Part) -> Part | None:
        if part.kind in ("recalled", "memories", "answer"):
            asked = part.is_result and part.as_result.call_id in self._calls
            if not (asked or self._draws_on_it(part.sources, part.block)):
                return part
            self._exposed = self._replying = True
            blank = reworded(part, "answer", _LEFT_OUT) if part.is_result else None
            return blank and blank.model_copy(update={"sources": (), "quotes": ()})
        if part.kind == "passages":
            self._supplied(part.block)
        if part.kind == "note":
            return None if self._exposed else part
        echo = self._echoes.get(part.n) if part.ref else None
        if not (echo or (self._exposed and part.kind in ("scratchpad", "context", "cleared", "finding"))):
            return part
        if part.is_thinking:
            return None
        block = self._wording.masked(part.block, *(echo or (self._secret, part.kind != "finding")))
        kept = {
            "extra": self._masked(part.extra),
            "native": self._masked(part.native),
            "quotes": self._masked(part.quotes),
        }
        return (part if block == part.block else recast(part, part.kind, block)).model_copy(update=kept)

    def _answer(self, id: str, answer: Answer) -> Answer:
        return (
            Answer(content=_LEFT_OUT)
            if id in self._calls or self._draws_on_it(answer.sources, answer.content)
            else answer
        )

    def _hits(self, hits: Iterable[Hit]) -> Iterator[Hit]:
        for hit in hits:
            lines = (hit, *hit.around)
            if not self._draws_on_it([line.id for line in lines], [line.text for line in lines]):
                yield hit

    def _finding(self, finding: Finding, from_it: bool) -> Finding:
        said = [finding.answer, finding.data, finding.assumptions, [quote.text for quote in finding.quotes]]
        return _NO_FINDING if from_it or self._repeats(said) else finding

    def _carry(self, carry: Carry) -> Carry:
        if not self._exposed:
            return carry
        carry = without(carry, self.changed)
        return Carry() if self._wording.values_in(list(_texts_of(carry.model_dump()))) & self._secret else carry

    def _draws_on_it(self, sources: Sequence[str], shown: Any) -> bool:
        """Ids settle it where there are any. A memory file's passage, and an answer without ids, go by words."""
        by_words = not sources or any(source.startswith("file:") for source in sources)
        return any(map(self._trace.shows, sources)) or self._repeats(shown) or (by_words and self._quotes_it(shown))

    def _quotes_it(self, shown: Any) -> bool:
        """The session that holds the message cannot have quoted it before it came."""
        return (self._exposed or (self._n is None and self._wording.is_telling)) and self._wording.is_quoted(shown)

    def _repeats(self, value: Any) -> bool:
        return self._exposed and bool(self._wording.values_in(value) & self._secret or self._wording.is_quoted(value))

    def _names_it(self, value: Any) -> bool:
        named = (parse_reference(text) for text in leaves(value) if text[:1] in ("m", "M"))
        return any(found and found[0] in self.changed for found in named)

    def _masked(self, value: Any) -> Any:
        return self._wording.masked(value, self._secret)

    def _supplied(self, value: Any) -> None:
        if self._secret:
            self._secret -= self._wording.values_in(value)


def _texts_of(value: Any) -> Iterator[str]:
    """The texts of one of our own records, whose numbers are counts and places."""
    return (text for text in texts_in(value) if not text.replace(".", "").isdecimal())
