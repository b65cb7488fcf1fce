"""What every wire and log type shares."""

from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, StringConstraints

Json = dict[str, Any]
"""Provider content, kept as JSON so that fields we do not know come back unchanged."""

Format = Literal["anthropic", "openai", "responses"]
Role = Literal["user", "assistant", "system"]
Id = Annotated[str, StringConstraints(min_length=1, max_length=256)]

FIRST_YEAR, LAST_YEAR = 1000, 8999
_EARLIEST, _LATEST = datetime(FIRST_YEAR, 1, 1, tzinfo=UTC), datetime.max.replace(tzinfo=UTC)


def _usable(at: datetime) -> datetime:
    """Aware, and within what date arithmetic can take, whatever a log holds."""
    return min(max(at if at.tzinfo else at.replace(tzinfo=UTC), _EARLIEST), _LATEST)


def _plausible(at: datetime) -> datetime:
    if not FIRST_YEAR <= at.year <= LAST_YEAR:
        raise ValueError(f"The year must be from {FIRST_YEAR} to {LAST_YEAR}. Leave out a time that is not known.")
    return _usable(at)


Time = Annotated[datetime, AfterValidator(_usable)]
GivenTime = Annotated[datetime, AfterValidator(_plausible)]
"""When a caller says that something happened."""


class Frozen(BaseModel):
    """A value that Fourfold made. Unknown fields are ignored, so that replicas of two releases can share a queue."""

    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True)


class Plentiful(Frozen):
    """A value of which a process holds thousands. Pydantic's note of the fields that were given is a third of it."""

    def model_post_init(self, _: Any) -> None:
        self.model_fields_set.clear()


class Strict(Frozen):
    """A value that a caller sent. An unknown field is a typing mistake, and is named."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)
