"""A sub-agent: a bounded loop in which a model searches and reads one text, and reports with checked quotes."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Literal

from pydantic import JsonValue, ValidationError

from fourfold.core.isolate.agent import prompts
from fourfold.core.isolate.agent.report import Report, answer_fault, locate
from fourfold.core.isolate.reader.layout import Span, parts
from fourfold.core.ports import Model, ModelError
from fourfold.core.text.tokens import count, head
from fourfold_schemas.base import Json
from fourfold_schemas.blocks import CallBlock, ResultBlock

_SCALE = 1.5
"""Model tokens for each of ours, at the most."""

_PAGE_TOKENS = 2000
_REPLY_TOKENS = 4096
_CALLS_PER_STEP = 4
_CORRECTIONS = 1

Search = Callable[[str, int], Awaitable[str]]
"""From a query and a token allowance to excerpts of the material."""


@dataclass(frozen=True)
class Limits:
    steps: int = 8
    """Model calls in one loop."""
    tokens: int = 400_000
    """Input and output over all of a subtask's calls."""
    window: int = 100_000
    """Input and output of one call."""
    patience: float | None = None
    """Seconds that a call may queue behind others."""


@dataclass(frozen=True)
class Assignment:
    material: str
    question: str
    brief: str = ""
    answer_schema: Json | None = None
    allowance: int = 1000
    """Tokens that the finding may take in the caller's window."""


@dataclass(frozen=True)
class Checked:
    """A report whose quotes are in the material, and whose answer fits the caller's schema."""

    status: Literal["answered", "not_found"]
    answer: JsonValue = None
    quotes: list[Span] = field(default_factory=list)
    assumptions: list[str] = field(default_factory=list)


class SubAgent:
    """Serves one assignment. The caller limits its time, by cancelling it."""

    def __init__(self, model: Model, task: Assignment, search: Search, limits: Limits) -> None:
        self._model, self._task, self._search, self._limits = model, task, search, limits
        self._unspent = limits.tokens
        self._reply_tokens = min(_REPLY_TOKENS, limits.window // 8)
        self._page_tokens = min(_PAGE_TOKENS, limits.window // 12)

    async def run(self) -> Checked:
        """Material that fits is shown whole. More is split, and what would cost too much to read is searched."""
        text, limits = self._task.material, self._limits
        room, affordable = (int(tokens / 2 / _SCALE) for tokens in (min(limits.window, limits.tokens), limits.tokens))
        spans = await asyncio.to_thread(parts, text, room, affordable)
        if spans is None:
            excerpts = await self._search(self._task.question, 2 * self._page_tokens)
            return await self._loop(prompts.EXCERPTS.format(length=len(text)), excerpts)
        if len(spans) == 1:
            return await self._loop(prompts.WHOLE, text)
        return await self._merge(spans, await asyncio.gather(*map(self._read_part, spans)))

    async def _read_part(self, span: Span) -> Checked | ModelError:
        (start, end), text = span, self._task.material
        try:
            return await self._loop(prompts.PART.format(start=start, end=end, length=len(text)), text[start:end], span)
        except ModelError as error:
            return error

    async def _merge(self, spans: list[Span], results: list[Checked | ModelError]) -> Checked:
        text = self._task.material
        answered = [result for result in results if isinstance(result, Checked) and result.status == "answered"]
        unread = {span: result for span, result in zip(spans, results, strict=True) if isinstance(result, ModelError)}
        if not answered:
            if unread:  # Absence is proved only by reading everything.
                raise next(iter(unread.values()))
            return Checked("not_found")
        reports = [
            {"answer": one.answer, "quotes": [text[a:b] for a, b in one.quotes], "assumptions": one.assumptions}
            for one in answered
        ]
        merged = await self._loop(prompts.MERGE.format(length=len(text)), json.dumps(reports, ensure_ascii=False))
        merged.assumptions.extend(f"Characters {start} to {end} could not be read." for start, end in unread)
        return merged

    async def _loop(self, situation: str, shown: str, part: Span | None = None) -> Checked:
        task, corrections = self._task, _CORRECTIONS
        schema = None if part else task.answer_schema  # One part may hold too little to fill the schema.
        tools = prompts.tools(schema)
        opening = prompts.opening(situation, shown, task.brief, task.question, task.allowance)
        messages: list[Json] = [{"role": "user", "content": opening}]
        size = await asyncio.to_thread(_size, prompts.SYSTEM, opening, json.dumps(tools))
        for steps_left in reversed(range(self._limits.steps)):
            reserved = size + self._reply_tokens
            if reserved > min(self._limits.window, self._unspent):
                raise ModelError("too_long", "the subtask reached its token limit")
            self._unspent -= reserved  # Before the call, since the parts of one text spend at the same time.
            step = await self._model.step(
                system=prompts.SYSTEM,
                messages=messages,
                tools=tools,
                max_tokens=self._reply_tokens,
                patience=self._limits.patience,
            )
            self._unspent += reserved - step.tokens
            room = min(self._limits.window, self._unspent) - step.tokens - self._reply_tokens
            reports = [call for call in step.calls if call.name == "report"]
            fault = prompts.NO_CALL
            if reports:
                is_last = not (corrections and steps_left)
                checked = await asyncio.to_thread(self._check, reports[0].input, schema, part, is_last)
                if isinstance(checked, Checked):
                    return checked
                fault = checked
            if reports or not step.calls:
                if not corrections:
                    raise ModelError("invalid", "the model gave no report that passed its checks")
                corrections -= 1
                content = [_result(call, fault, is_error=True) for call in step.calls] or [_text(fault)]
            else:
                allowance = min(self._page_tokens, int(room / 2 / _SCALE) // min(len(step.calls), _CALLS_PER_STEP))
                content = [await self._serve(call, at, allowance) for at, call in enumerate(step.calls)]
                if steps_left == 1 or allowance < self._page_tokens or self._unspent < 3 * reserved:
                    content.append(_text(prompts.LAST_STEP))
            messages += [{"role": "assistant", "content": step.content}, {"role": "user", "content": content}]
            size = step.tokens + _size(*(block.get("text") or block["content"] for block in content))
        raise ModelError("cut_off", "the subtask reached its step limit")

    async def _serve(self, call: CallBlock, position: int, allowance: int) -> Json:
        text = self._task.material
        match call.name, call.input:
            case _ if position >= _CALLS_PER_STEP:
                return _result(call, f"Make at most {_CALLS_PER_STEP} calls at once.", is_error=True)
            case "search", {"query": str(query)}:
                return _result(call, await self._search(query, allowance) or "Nothing was found.")
            case "read", {"line": int(line)} if line > 0:
                start = await asyncio.to_thread(_line_start, text, line)
            case "read", {"start": int(start)} if start >= 0:
                pass
            case _:
                return _result(call, "Call search with a query, read with a start or a line, or report.", is_error=True)
        page = head(text[start : start + 16 * allowance], allowance)
        start = min(start, len(text))
        return _result(call, f"[characters {start} to {start + len(page)} of {len(text)}]\n{page}")

    def _check(self, given: Json, schema: Json | None, part: Span | None, is_last: bool) -> Checked | str:
        """The checked report, or what the model must correct. In the end, quotes that are not there are dropped."""
        try:
            report = Report.model_validate(given)
        except ValidationError as error:
            return f"Correct these fields: {', '.join(sorted({str(e['loc'][:1]) for e in error.errors()}))}."
        if report.status == "not_found":
            return Checked("not_found", assumptions=report.assumptions)
        if fault := answer_fault(report.answer, schema):
            return f"Correct the answer: {fault}."
        if count(json.dumps([report.answer, report.assumptions], ensure_ascii=False)) > self._task.allowance * 2 // 3:
            return "The answer and assumptions are too long. Shorten them."
        places = {quote: locate(quote, self._task.material, part[0] if part else 0) for quote in report.quotes}
        found = list(dict.fromkeys(span for span in places.values() if span))
        missing = [quote[:80] for quote, span in places.items() if span is None]
        if not found or (missing and not is_last):
            return f"Give at least one quote, and only exact ones. Not in the material: {json.dumps(missing)}"
        dropped = ["Part of the answer may rest on a quote that is not in the source."] if missing else []
        return Checked("answered", report.answer, found, report.assumptions + dropped)


def _size(*texts: str) -> int:
    return int(sum(count(text) + 10 for text in texts) * _SCALE)


def _line_start(text: str, line: int) -> int:
    after = text.split("\n", min(line - 1, len(text)))
    return len(text) - len(after[-1]) if len(after) == line else len(text)


def _text(text: str) -> Json:
    return {"type": "text", "text": text}


def _result(call: CallBlock, content: str, *, is_error: bool = False) -> Json:
    return ResultBlock.make(call.id, content) | {"is_error": is_error}
