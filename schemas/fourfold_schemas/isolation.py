"""Side work, and the typed findings that come back from it."""

from typing import Literal, Self

from pydantic import Field, JsonValue, model_validator

from fourfold_schemas.base import Frozen, Id, Json, Strict

MAX_SUBTASKS = 32


class Subtask(Strict):
    """One read-only question about one piece of material."""

    question: str = Field(min_length=1, max_length=20_000)
    text: str | None = None
    ref: Id | None = None
    """A reference that this session owns."""
    document: Id | None = None
    """A document in `collection`, or else in the session's collections."""
    collection: Id | None = None
    answer_schema: Json | None = None
    """A JSON Schema for the finding's `data`."""

    @model_validator(mode="after")
    def _has_one_material(self) -> Self:
        if sum(material is not None for material in (self.text, self.ref, self.document)) != 1:
            raise ValueError("Give exactly one of text, ref and document.")
        return self


class Quote(Frozen):
    """Text that stands in the material at `start:end`, in characters."""

    text: str
    start: int
    end: int
    line: int | None = None
    """Where it starts, from 1, if the material is code or a log."""
    heading: str = ""
    """The Markdown headings above it."""


class Finding(Frozen):
    """What a subtask or a deep read found."""

    status: Literal["answered", "not_found", "failed", "timed_out"]
    answer: str = ""
    """Without a model, this is the sentence or line most likely to hold the answer."""
    data: JsonValue = None
    """The answer in the shape of the task's `answer_schema`."""
    quotes: tuple[Quote, ...] = ()
    assumptions: tuple[str, ...] = ()
    conflicts_with: tuple[int, ...] = ()
    """The places of the other findings that answer the same question differently."""
    method: Literal["model", "extractive"] | None = None
    source: str = ""
    """The material's title, if it has one."""
    edition: str | None = None
    """Names the stored document that was read, and its version."""
    detail: str = ""
    """Why it failed, or why the extractive reader stood in for the model."""


class Section(Frozen):
    """Where one document's passage lies in a text that joins several."""

    document: str
    start: int
    end: int


class Read(Frozen):
    """A slot in a draft for material that is too large for its share."""

    part: int
    """The place in the draft's parts that the finding takes."""
    ref: str | None = None
    text: str | None = None
    """The material, when no reference holds it."""
    sections: tuple[Section, ...] = ()
    question: str
    tokens: int
    """The raw tokens that the part may take once it is filled."""
