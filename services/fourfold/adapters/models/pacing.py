"""How calls to a language model queue, pause and are retried, whatever its API."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping

from fourfold.core.ports import ModelError
from fourfold_schemas.base import Json

_ATTEMPTS = 3
_FIRST_BACKOFF = 0.25
_TRANSIENT = ("rate_limited", "unavailable")

Attempt = Callable[[], Awaitable[Json]]
"""Makes the request once. Raises `ModelError`."""


class Pacing:
    """One cap on concurrent calls, and one `retry-after` that pauses every caller."""

    def __init__(self, concurrency: int, timeout: float) -> None:
        self._slots, self._timeout = asyncio.Semaphore(concurrency), timeout
        self._resume_at = 0.0

    async def call(self, attempt: Attempt, timeout: float | None = None, patience: float | None = None) -> Json:
        """`timeout` covers the wait for a slot and every retry. `patience` limits that wait, and any pause."""
        seconds = self._timeout if timeout is None else timeout
        wait, started = seconds if patience is None else min(patience, seconds), time.monotonic()
        failure = ModelError("rate_limited", f"no call slot came free within {wait:.3g} s")
        try:
            async with asyncio.timeout(wait) as limit, self._slots:
                limit.reschedule(asyncio.get_running_loop().time() + started + seconds - time.monotonic())
                failure = ModelError("timeout", f"no reply within {seconds:.3g} s")
                return await self._retried(attempt, started + wait)
        except TimeoutError:
            raise failure from None

    def refusal(self, status: int, headers: Mapping[str, str], too_long: bool) -> ModelError:
        """Name the failure, and hold every caller back for as long as the provider asks."""
        wait = headers.get("retry-after", "")
        if wait.replace(".", "", 1).isdecimal():
            self._resume_at = max(self._resume_at, time.monotonic() + float(wait))
        if status == 429:
            return ModelError("rate_limited", "HTTP 429")
        if status == 413 or (status == 400 and too_long):
            return ModelError("too_long", f"HTTP {status}")
        if status in (408, 409) or status >= 500:
            return ModelError("unavailable", f"HTTP {status}")
        return ModelError("rejected", f"HTTP {status}; check the model's name and API key")

    async def _retried(self, attempt: Attempt, deadline: float) -> Json:
        for made in range(_ATTEMPTS):
            while (pause := self._resume_at - time.monotonic()) > 0:
                if self._resume_at >= deadline:
                    raise ModelError("rate_limited", f"the provider asks for a pause of {pause:.0f} s")
                await asyncio.sleep(pause)
            try:
                return await attempt()
            except ModelError as error:
                failure = error
            if failure.reason not in _TRANSIENT:
                break
            if made + 1 < _ATTEMPTS and self._resume_at <= time.monotonic():
                await asyncio.sleep(_FIRST_BACKOFF * 2**made)
        raise failure
