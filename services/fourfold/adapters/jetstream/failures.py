"""Whose fault an exception is, which decides whether to try again, to answer with it, or to go on without."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

import nats.errors

from fourfold import telemetry
from fourfold.adapters.jetstream.store import ConflictError, GoneError
from fourfold.core.ports import IndexUnavailable
from fourfold_schemas.errors import FourfoldError

logger = logging.getLogger(__name__)


def is_outage(error: BaseException) -> bool:
    """Whether the fault lies with the store, and not with the message."""
    typed = isinstance(error, FourfoldError) and error.error.type in ("unavailable", "storage_full")
    return typed or isinstance(error, nats.errors.Error)


def is_breakdown(error: BaseException) -> bool:
    """Whether our own code failed on the message, and so would again. A Rust library's panic is no `Exception`."""
    if isinstance(error, FourfoldError):
        return error.error.type == "internal"
    failed = isinstance(error, Exception) or type(error).__name__ == "PanicException"
    return failed and not isinstance(error, GoneError | ConflictError | IndexUnavailable | nats.errors.Error)


@contextmanager
def going_on(kind: str, message: str, **ids: object) -> Iterator[None]:
    """A breakdown in the block is logged and counted as a fallback of this kind, and ends only the block."""
    try:
        yield
    except BaseException as error:
        if not is_breakdown(error):
            raise
        logger.error(message, exc_info=error, extra=ids)
        telemetry.record_fallback(kind)
