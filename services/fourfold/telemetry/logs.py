"""One JSON object per log line. An exception's message can quote a conversation, so only a diagnosis is kept."""

import json
import logging
import os
import ssl
import traceback
from datetime import UTC, datetime

import nats.errors

from fourfold.core.ports import IndexUnavailable, ModelError
from fourfold.telemetry.traces import trace_headers
from fourfold_schemas.errors import FourfoldError

ID_FIELDS = ("tenant", "owner", "session", "turn_id", "stream", "consumer", "subject", "sequence", "attempt")
"""The keys of a record's `extra` that are logged."""


class JsonFormatter(logging.Formatter):
    def __init__(self, role: str) -> None:
        super().__init__()
        self._role = role

    def format(self, record: logging.LogRecord) -> str:
        error = record.exc_info[1] if record.exc_info else None
        ours = record.name.partition(".")[0] == "fourfold"
        line: dict[str, object] = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "role": self._role,
            "logger": record.name,
            # Libraries paste the exception's text into their own message.
            "message": _message(record) if ours or not error else "exception",
            **{key: getattr(record, key) for key in ID_FIELDS if hasattr(record, key)},
            **trace_headers(),
        }
        if error:
            line["errors"] = _chain(error)
        return json.dumps(line, default=str)


def configure(role: str, level: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter(role))
    # Libraries stay at WARNING: below it, some log whole requests.
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("fourfold").setLevel(level.upper())


def _message(record: logging.LogRecord) -> str:
    template = str(_without_text(record.msg))
    if not record.args:
        return template
    return template % (tuple(map(_without_text, record.args)) if isinstance(record.args, tuple) else record.args)


def _without_text(value: object) -> object:
    if not isinstance(value, BaseException):
        return value
    return ": ".join(filter(None, (type(value).__name__, _diagnosis(value))))


def _diagnosis(error: BaseException) -> str | None:
    """The message of an exception that speaks of the setup, in words that no caller chose."""
    if isinstance(error, FourfoldError):
        return error.error.message if error.error.transient else None
    if isinstance(error, ModelError | IndexUnavailable | nats.errors.Error | ssl.SSLError):
        return str(error)
    return os.strerror(error.errno) if isinstance(error, OSError) and error.errno else None


def _chain(error: BaseException | None) -> list[dict[str, object]]:
    """The exception and its first few causes."""
    chain: list[dict[str, object]] = []
    while error and len(chain) < 5:
        frames = traceback.walk_tb(error.__traceback__)
        places = [f"{frame.f_code.co_filename}:{line} {frame.f_code.co_name}" for frame, line in frames]
        said = {"diagnosis": diagnosis} if (diagnosis := _diagnosis(error)) else {}
        chain.append({"type": type(error).__name__, **said, "frames": places})
        error = error.exceptions[0] if isinstance(error, BaseExceptionGroup) else error.__cause__ or error.__context__
    return chain
