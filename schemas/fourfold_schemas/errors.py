"""Typed failures, the same over NATS, HTTP and the client."""

from typing import Literal, Self

from pydantic import ValidationError

from fourfold_schemas.base import Frozen

ErrorType = Literal[
    "invalid_request",
    "unauthorized",
    "forbidden",
    "not_found",
    "conflict",
    "too_large",
    "over_budget",
    "overloaded",
    "internal",
    "unavailable",
    "deadline_exceeded",
    "storage_full",
]

STATUS: dict[ErrorType, int] = {
    "invalid_request": 400,
    "unauthorized": 401,
    "forbidden": 403,
    "not_found": 404,
    "conflict": 409,
    "too_large": 413,
    "over_budget": 422,
    "overloaded": 429,
    "internal": 500,
    "unavailable": 503,
    "deadline_exceeded": 504,
    "storage_full": 507,
}


class Error(Frozen):
    """Why a request failed."""

    type: ErrorType
    message: str
    field: str | None = None
    """The path of the field at fault, such as `messages.0.role`."""
    stored: bool | None = False
    """Whether the turn's messages are in the log. Null when unknown: send the same turn again to find out."""
    transient: bool = False
    """Whether sending the same request again may succeed."""

    @property
    def status(self) -> int:
        return STATUS[self.type]


class ErrorReply(Frozen):
    """The body of every failure."""

    turn_id: str | None = None
    error: Error


class FourfoldError(Exception):
    """An `Error`, raised."""

    def __init__(self, error: Error) -> None:
        super().__init__(error)
        self.error = error

    def __str__(self) -> str:
        return f"{self.error.type}: {self.error.message}"

    @classmethod
    def of(cls, type: ErrorType, message: str, field: str | None = None, stored: bool | None = False) -> Self:
        transient = STATUS[type] >= 500 or type == "overloaded"
        message = f"{field}: {message}" if field else message
        return cls(Error(type=type, message=message, field=field, stored=stored, transient=transient))

    @classmethod
    def invalid(cls, failure: ValidationError) -> Self:
        """Name the first field at fault, without repeating its content."""
        first = failure.errors(include_url=False, include_input=False)[0]
        field = ".".join(str(step)[:80] for step in first["loc"]) or None
        return cls.of("invalid_request", first["msg"].removeprefix("Value error, "), field)
