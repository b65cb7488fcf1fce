"""What every wire and log type shares."""

from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, StringConstraints

Json = dict[str, Any]
"""Provider content, kept as JSON so that fields we do not know come back unchanged."""

Format = Literal["anthropic", "openai"]
Role = Literal["user", "assistant", "system"]
Id = Annotated[str, StringConstraints(min_length=1, max_length=256)]
Time = Annotated[datetime, AfterValidator(lambda at: at if at.tzinfo else at.replace(tzinfo=UTC))]


class Frozen(BaseModel):
    """A value that Fourfold made. Unknown fields are ignored, so that replicas of two releases can share a queue."""

    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True)


class Strict(Frozen):
    """A value that a caller sent. An unknown field is a typing mistake, and is named."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)
