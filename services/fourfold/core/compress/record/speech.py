"""What people and the assistant said, as items of the record."""

import math
import re
from collections.abc import Callable, Iterator, Sequence

from fourfold.core.compress.record import cues
from fourfold.core.compress.record.fragments import WIDTH, copyable, fragment, lines_of, sentences_of
from fourfold.core.compress.values import is_identifier
from fourfold.core.window.speakers import Span
from fourfold_schemas.handover import Fragment, ItemKind, RecordItem

# Tuned on tau-bench and mini-SWE-agent runs. A worth is how likely a fragment is to be needed, on an open scale.
_PERSON, _PERSON_VALUE, _PERSON_CUE = 3.0, 2.0, 3.0
_PASTED, _SYSTEM = 0.5, 1.0
_REPLY, _THOUGHT, _CODE = 0.7, 0.4, 0.15
_FIRST, _LAST, _VALUE, _CONCLUSION, _PROMISE = 0.5, 0.2, 0.4, 0.7, 6.0
_MUSING, _COURTESY = 0.4, 0.1
"""These two are factors."""
_USUAL_SENTENCES = 6
"""Each sentence of a longer text is worth less."""

_WHOLE_TOKENS = 40
"""A person's message of this size is never shortened."""
_MOST, _TASK_LINES = 120, 2
_FENCE = re.compile(r"(```.*?(?:```|\Z))", re.DOTALL)


def from_user_side(kind: ItemKind, n: int, name: str, spans: Sequence[Span], *, is_alone: bool) -> Iterator[RecordItem]:
    """An item for each voice, so that pasted text never passes for the person's own.

    `is_alone` says that the message has no other text.
    """
    for span in spans:
        text = copyable(span.text)
        if span.voice == "pasted":
            pasted = _each(lines_of(text), lambda *_: _PASTED)
            # With no words of the person's beside it, this is the request.
            if is_alone and span is spans[0] and all(other.voice != "person" for other in spans):
                pasted[:_TASK_LINES] = [
                    one._replace(worth=_PERSON + _PERSON_CUE, is_core=True) for one in pasted[:_TASK_LINES]
                ]
            yield _item("pasted", n, name, pasted)
        elif span.voice == "harness":
            yield _item("system", n, "", _each(sentences_of(text), lambda *_: _SYSTEM))
        else:
            said = _each(sentences_of(text), _from_person)
            best = max(said, key=lambda one: one.worth, default=None)
            is_short = sum(one.tokens for one in said) <= _WHOLE_TOKENS
            # An answer such as "No." opens its message, and the rest may read very differently without it.
            said = [one._replace(is_core=is_short or one is best or (not one.place and one.tokens < 8)) for one in said]
            yield _item(kind, n, name, said)


def from_assistant(n: int, text: str, *, is_reply: bool, kind: ItemKind = "you") -> RecordItem:
    """A reply's best sentence stands for it. What is said on the way to a call may go altogether."""
    pieces, code = list[tuple[str, str]](), set[int]()
    for at, piece in enumerate(_FENCE.split(copyable(text))):
        found = sentences_of(piece) if not at % 2 else [(" ", piece if len(piece) <= WIDTH else "")]
        code.update([len(pieces)] * (at % 2))
        pieces += found

    def worth(one: Fragment, size: int) -> float:
        return _CODE if one.place in code else _from_assistant(one, size, is_reply)

    said = _each(pieces, worth)  # Long code is left out: lines picked from it would pass for the whole.
    if is_reply and said:
        statements = [one for one in said if not one.text.endswith(("?", "？"))] or said
        best = max(statements, key=lambda one: one.worth)
        said = [one._replace(is_core=one is best) for one in said]
    return _item(kind, n, "", said, len(pieces))


def _each(pieces: Sequence[tuple[str, str]], worth: Callable[[Fragment, int], float]) -> list[Fragment]:
    crowding, size = min(1, _USUAL_SENTENCES / max(len(pieces), 1)) ** 0.5, len(pieces)
    places = range(size) if size <= _MOST else [*range(_MOST // 2), *range(size - _MOST // 2, size)]
    made = (fragment(place, *pieces[place], 0) for place in places if pieces[place][1])
    return [one._replace(worth=round(worth(one, size) * crowding, 3)) for one in made]


def _item(kind: ItemKind, n: int, label: str, said: Sequence[Fragment], size: int = 0) -> RecordItem:
    return RecordItem(
        kind=kind, n=n, label=label, fragments=tuple(said), size=size or (said[-1].place + 1 if said else 0)
    )


def _from_person(said: Fragment, size: int) -> float:
    if cues.COURTESY.match(said.text):
        return _PERSON * _COURTESY
    cued = cues.RULE.search(said.text) or cues.CORRECTION.search(said.text)
    exact = 1 if any(map(is_identifier, said.values)) else 0.6 if said.values else 0
    return _PERSON + _PERSON_VALUE * exact + _PERSON_CUE * bool(cued)


def _from_assistant(said: Fragment, size: int, is_reply: bool) -> float:
    worth = (_REPLY if is_reply else _THOUGHT) + _FIRST * (said.place == 0) + _LAST * (said.place == size - 1)
    if cues.COURTESY.match(said.text):
        return worth * _COURTESY
    worth += _VALUE * math.sqrt(min(len(said.values), 3)) + _CONCLUSION * bool(cues.CONCLUSION.search(said.text))
    if (
        cues.MUSING.match(said.text)
        or (not is_reply and cues.NEXT_STEP.search(said.text))
        or said.text.endswith(("?", "？", ":"))
    ):
        return worth * _MUSING
    return worth + _PROMISE * bool(is_reply and cues.PROMISE.search(said.text))
