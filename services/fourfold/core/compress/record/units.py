"""A step of the window becomes a unit of the record."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby

from pydantic_core import to_json

from fourfold.core.compress import signs
from fourfold.core.compress.record.calls import call_item
from fourfold.core.compress.record.fragments import copyable, fragment
from fourfold.core.compress.record.ledger import Mention
from fourfold.core.compress.record.results import Given, names_item, result_items
from fourfold.core.compress.record.speech import from_assistant, from_user_side
from fourfold.core.compress.steps import Step
from fourfold.core.compress.values import values_in
from fourfold.core.text.credentials import redacted
from fourfold.core.text.memo import kept
from fourfold.core.window.content import block_text, inner
from fourfold.core.window.media import media_tokens
from fourfold.core.window.speakers import Span, spans
from fourfold_schemas.blocks import ServerCallBlock, ToolReferenceBlock
from fourfold_schemas.handover import CallTrace, Carry, ItemKind, RecordItem, RecordUnit
from fourfold_schemas.window import Part

_UNSEEN = "not kept"


def unit_of(step: Step, whole: Mapping[tuple[str | None, bool], Part]) -> RecordUnit:
    """`whole` has the parts that arrived with this turn before any was cut, by reference and by being a result."""
    parts = [whole.get((part.ref, part.is_result), part) for part in step.parts if part.ref or part.is_result]
    parts = list({id(part): part for part in parts}.values())
    texts = [part.ref for part in step.parts if part.is_text]
    source = to_json([step.speaker, step.shares_message, step.n, step.last, texts, list(map(vars, parts))])
    return kept(b"unit", source, lambda: _unit(step, parts), growth=4)


def mention_of(part: Part) -> Mention:
    """The values that a part shows by itself."""
    text = block_text(part.block)
    kind: ItemKind = "call" if part.is_call else "you" if part.role == "assistant" else "user"
    if part.is_result or not part.ref or part.tokens > 500:
        kind = "rows" if text.startswith(("{", "[")) else "result"
    values = kept(b"values", text.encode(), lambda: values_in(text), growth=1)
    return kind, part.n, [*values, *(map(str.strip, text.splitlines()) if part.is_call else ())]


def _unit(step: Step, parts: Sequence[Part]) -> RecordUnit:
    calls: list[CallTrace] = []
    items = list(_reply(parts, calls) if step.is_reply else _said(step, parts))
    return RecordUnit(n=step.n, last=step.last, items=tuple(i for i in items if i.size or i.label), calls=tuple(calls))


def _reply(parts: Sequence[Part], traces: list[CallTrace]) -> Iterator[RecordItem]:
    results = {part.as_result.call_id: part for part in parts if part.is_result}
    for (is_text, n), alike in groupby(parts, lambda part: (part.is_text, part.n)):
        if is_text:
            yield from_assistant(n, "\n".join(block_text(part.block) for part in alike), is_reply=not results)
            continue
        for part in alike:
            if part.is_call:
                yield from _call(part, results.get(part.as_call.id), traces)
            elif ServerCallBlock.matches(part.block) and {"name", "input"} <= part.block.keys():
                traces.append(CallTrace(key=signs.key_of(part.as_call), effect="read"))
                yield call_item(n, part.as_call, "read")
                yield RecordItem(kind="result", n=n, label=f"run by the provider, result {_UNSEEN}")


def given_by(call: Part, result: Part | None) -> Given:
    if result is None or result.kind == "repair":
        return Given([RecordItem(kind="result", n=call.n, label="no result was recorded")], False)
    failed = result.as_result.is_error
    if result.kind in ("finding", "cleared") or result.sources or (result.kind == "answer" and not failed):
        # What our own tools gave may stop being allowed, and the record could not take it back.
        return Given([RecordItem(kind="result", n=result.n, label="FAILED" if failed else "done", size=1)], failed)
    text, media = _words(result), any(media_tokens(item) is not None for item in inner(result.block))
    effect, is_file = signs.effect_of(call.as_call, text), bool(signs.files_in(call.as_call))
    return result_items(result.n, text, failed, effect, is_file=is_file, has_media=media)


def _call(call: Part, result: Part | None, traces: list[CallTrace]) -> Iterator[RecordItem]:
    block, given = call.as_call, given_by(call, result)
    effect = signs.effect_of(block, block_text(result.block) if result else "")
    subjects = tuple(name for name in signs.subjects_of(block) if redacted(name) == name)
    traces.append(CallTrace(key=signs.key_of(block), subjects=subjects, effect=effect, failed=given.failed))
    yield (item := call_item(call.n, block, effect))
    yield from given.items
    if len(carried := [one.text for one in item.fragments if not one.is_core]) > 1:
        yield names_item(call.n, "its input", "\n".join(carried))


def _words(part: Part) -> str:
    """The source's own words, without anything that we put around them."""
    if part.kind == "finding":
        return ""
    loaded = [f"Loaded {reference.tool_name}." for reference in ToolReferenceBlock.among(inner(part.block))]
    return "\n".join([*loaded, block_text(part.block)])


def _said(step: Step, parts: Sequence[Part]) -> Iterator[RecordItem]:
    kind: ItemKind = "aside" if step.speaker == "aside" and step.shares_message else "user"
    for part in parts:
        text, name = _words(part), next((str(f["name"]) for f in (part.extra or {}).values() if "name" in f), "")
        if part.role == "system" or part.kind == "repair" or step.speaker == "standing":
            said = [Span("harness", text)]
        elif part.is_text and part.kind != "finding":
            said = spans(text, after_result=step.speaker == "aside")
            said = (
                [Span("person", text)]
                if not any(s.voice != "harness" for s in said) and step.speaker == "aside"
                else said
            )
            said = [span for span in said if span.voice != "harness" or step.speaker == "reminder"]
        else:
            said = [Span("pasted", text)]
        if text.strip():
            is_alone = not any(other.is_text and other.ref != part.ref for other in step.parts)
            yield from from_user_side(kind, part.n, name, said, is_alone=is_alone)
        elif part.role == "user":
            mark = fragment(0, "", f"[{part.type if part.kind == 'message' else 'content'} {_UNSEEN}]", 0, is_core=True)
            yield RecordItem(kind="pasted", n=part.n, fragments=(mark,), size=1)


def upgraded(carry: Carry) -> Iterator[RecordUnit]:
    """The ledger and quotations of stored format 1 as units. They never said how a call ended, and are marked so."""
    quoted: dict[int, list[tuple[str, str]]] = {}
    for entry in carry.ledger:
        quoted.setdefault(entry.n, []).append((entry.source, f"{entry.table} {entry.text}".strip()))
    for line in carry.note.lines if not carry.note.through else ():
        for link in line.chain:
            quoted.setdefault(link.n, []).append(("", link.text))
    for n, said in sorted(quoted.items()):
        items = []
        for source, alike in groupby(said, lambda pair: pair[0]):
            worth = 0.2 if source else 5
            made = tuple(fragment(2 * at + 1, " ", copyable(text), worth) for at, (_, text) in enumerate(alike))
            items.append(
                RecordItem(kind="earlier", n=n, label=copyable(source), fragments=made, size=2 * len(made) + 1)
            )
        yield RecordUnit(n=n, last=n, items=tuple(items))
