"""Prometheus metrics. Labels are words from our own code, and each metric admits only a few."""

from typing import TYPE_CHECKING, Generic, TypeVar

from prometheus_client import CONTENT_TYPE_LATEST, Counter, Gauge, Histogram, generate_latest

if TYPE_CHECKING:
    from fourfold_schemas.receipt import Receipt

CONTENT_TYPE = CONTENT_TYPE_LATEST
MAX_SERIES = 40

_Metric = TypeVar("_Metric", Counter, Gauge, Histogram)


class _Series(Generic[_Metric]):
    """A metric's series by label values. Past MAX_SERIES, new values share the series `other`."""

    def __init__(self, metric: _Metric) -> None:
        self._metric: _Metric = metric
        self._known: dict[tuple[str, ...], _Metric] = {}

    def __call__(self, *labels: str) -> _Metric:
        if labels not in self._known:
            if len(self._known) >= MAX_SERIES:
                return self._metric.labels(*["other"] * len(labels))
            self._known[labels] = self._metric.labels(*labels)
        return self._known[labels]


_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)
_move_seconds = _Series(Histogram("fourfold_move_seconds", "Time to handle one delivery", ["role"], buckets=_SECONDS))
_move_errors = _Series(Counter("fourfold_move_errors", "Deliveries whose handler raised", ["role"]))
_lag = _Series(Gauge("fourfold_consumer_lag", "Messages not yet acknowledged", ["stream", "consumer"]))
_turns = _Series(Counter("fourfold_turns", "Turns by how they ended", ["outcome"]))
_tokens = _Series(Counter("fourfold_window_tokens", "Tokens in windows, by claim", ["claim"]))
_fallbacks = _Series(Counter("fourfold_fallbacks", "Times that a simpler method covered for another", ["kind"]))
_dead_letters = _Series(Counter("fourfold_dead_letters", "Deliveries given up on", ["role"]))
_degraded = _Series(Gauge("fourfold_degraded", "1 while turns go on without a part", ["part"]))
_restarts = Counter("fourfold_nats_restarts", "Times that the embedded NATS server was started again")
_windows = Counter("fourfold_windows", "Windows assembled")
_cached_tokens = Counter("fourfold_cached_tokens", "Window tokens that repeat the start of the previous window")
_rewrites = Counter("fourfold_rewrites", "Windows that do not extend the previous one")


def record_move(role: str, seconds: float) -> None:
    _move_seconds(role).observe(seconds)


def record_move_error(role: str) -> None:
    _move_errors(role).inc()


def record_lag(stream: str, consumer: str, messages: int) -> None:
    _lag(stream, consumer).set(messages)


def record_turn(outcome: str) -> None:
    """Count a finished turn. The outcome is `ok` or the error's type."""
    _turns(outcome).inc()


def record_fallback(kind: str) -> None:
    _fallbacks(kind).inc()


def record_degraded(part: str, degraded: bool) -> None:
    _degraded(part).set(degraded)


def record_nats_restart() -> None:
    _restarts.inc()


def record_dead_letter(role: str) -> None:
    _dead_letters(role).inc()


def record_receipt(receipt: "Receipt") -> None:
    _windows.inc()
    _cached_tokens.inc(receipt.cached_tokens)
    _rewrites.inc(receipt.rewritten)
    for claim, tokens in receipt.claims.items():
        _tokens(claim).inc(max(tokens, 0))


def render_metrics() -> bytes:
    return generate_latest()
