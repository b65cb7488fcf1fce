"""What a rule is given, and what it gives back."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

from fourfold.core.window.formats import MessageFormat, format_named
from fourfold.core.window.intake import intake
from fourfold.core.window.models import ModelTraits, model_named
from fourfold_schemas.log import State
from fourfold_schemas.receipt import Edit, EditType
from fourfold_schemas.window import Answer, Frame, Part


@dataclass(frozen=True)
class Mend:
    reason: str
    """The rewrite's reason, should it change what was sent before."""
    parts: Sequence[Part]
    edits: Sequence[Edit] = ()
    frame: Frame | None = None
    outside: int = 0
    """Raw tokens of published text that it took out."""
    warning: str | None = None


@dataclass
class Review:
    """A proposed window. Rules look first at `fresh`, so that a plain turn costs the same in a window of any size."""

    state: State
    answers: Mapping[str, Answer]
    frame: Frame
    parts: Sequence[Part]
    start: int
    """The parts before this one have been checked and sent, and a reply or the window starts here."""
    outside: int
    size: int = 0
    """About the bytes of `parts`."""
    rewritten: bool = False
    """Whether parts may have left or changed before any rule was applied."""

    @property
    def fresh(self) -> Sequence[Part]:
        return self.parts[self.start :]

    @property
    def format(self) -> MessageFormat:
        return format_named(self.state.setup.format)

    @property
    def model(self) -> ModelTraits:
        return model_named(self.state.setup.model)

    @cached_property
    def uncut(self) -> list[Part]:
        """The last window with the new messages, as they were before the compressor."""
        return [*self.state.window.parts, *intake(self.state, self.answers, final=False).parts]


Rule = Callable[[Review], Mend | None]
"""Gives None for a window that keeps it. Raises `FourfoldError` for one that cannot be mended."""


def edit(type: EditType, detail: str, parts: Iterable[Part], tokens: int = 0) -> Edit:
    refs = tuple(dict.fromkeys(part.ref for part in parts if part.ref))
    return Edit(move="compress", type=type, detail=detail, refs=refs, tokens=tokens)


def repair(detail: str, parts: Sequence[Part], touched: Iterable[Part]) -> Mend:
    """`detail` is a sentence, which the receipt also gives as a warning."""
    return Mend("the provider would have refused the window", parts, [edit("repaired", detail, touched)])


def turns_of(parts: Iterable[Part]) -> list[list[Part]]:
    """Replies, and all that lies between two of them, in turn."""
    return [list(turn) for _, turn in groupby(parts, lambda part: part.role == "assistant")]


def reply_start(parts: Sequence[Part], before: int) -> int:
    """Where the last reply that starts before this place does. 0 if there is none."""
    at = before
    while at and parts[at - 1].role != "assistant":
        at -= 1
    while at and parts[at - 1].role == "assistant":
        at -= 1
    return at
