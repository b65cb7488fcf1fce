"""Metrics, traces, logs and probes. All of them carry ids and counts, never what anyone wrote."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from time import perf_counter

from fourfold.telemetry import logs, metrics, traces
from fourfold.telemetry.metrics import (
    CONTENT_TYPE,
    record_dead_letter,
    record_degraded,
    record_fallback,
    record_lag,
    record_nats_restart,
    record_receipt,
    record_turn,
    render_metrics,
)
from fourfold.telemetry.probes import probe_server
from fourfold.telemetry.traces import span, trace_headers

__all__ = [
    "CONTENT_TYPE",
    "configure",
    "move",
    "probe_server",
    "record_dead_letter",
    "record_degraded",
    "record_fallback",
    "record_lag",
    "record_nats_restart",
    "record_receipt",
    "record_turn",
    "render_metrics",
    "span",
    "trace_headers",
]


def configure(role: str, level: str = "INFO") -> None:
    """Set up this process: JSON logs on stderr, and traces if OTEL_EXPORTER_OTLP_ENDPOINT is set."""
    logs.configure(role, level)
    traces.configure(role)


@contextmanager
def move(role: str, headers: Mapping[str, str] | None = None) -> Iterator[None]:
    """Time one delivery, as a span of the trace that its headers name."""
    started = perf_counter()
    try:
        with span(role, headers):
            yield
    except Exception:
        metrics.record_move_error(role)
        raise
    finally:
        metrics.record_move(role, perf_counter() - started)
