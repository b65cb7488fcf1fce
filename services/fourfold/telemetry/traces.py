"""W3C traces carried in message headers. OpenTelemetry is not even imported unless an endpoint is set."""

import os
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from opentelemetry.trace import Tracer

_tracer: "Tracer | None" = None


def configure(role: str) -> None:
    global _tracer
    if _tracer or not os.environ.get("OTEL_EXPORTER_OTLP_ENDPOINT"):
        return
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.resources import Resource
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    name = os.environ.get("OTEL_SERVICE_NAME", f"fourfold-{role}")
    provider = TracerProvider(resource=Resource.create({"service.name": name}))
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    _tracer = provider.get_tracer("fourfold")


def span(name: str, headers: Mapping[str, str] | None) -> AbstractContextManager[None]:
    """Work in the trace that the headers name, or in a new one if they name none."""
    return _span(_tracer, name, headers or {}) if _tracer else nullcontext()


def trace_headers() -> dict[str, str]:
    """Headers that make the receiver's work part of the current trace. Empty when tracing is off."""
    headers: dict[str, str] = {}
    if _tracer:
        from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

        TraceContextTextMapPropagator().inject(headers)
    return headers


@contextmanager
def _span(tracer: "Tracer", name: str, headers: Mapping[str, str]) -> Iterator[None]:
    from opentelemetry.trace import SpanKind, StatusCode
    from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

    # Only the ids travel on: a caller's `tracestate` is free text, and may be long.
    parent = next((value for key, value in headers.items() if key.lower() == "traceparent"), "")
    context = TraceContextTextMapPropagator().extract({"traceparent": parent})
    # An exception's message can quote a conversation, so the span gets its type alone.
    with tracer.start_as_current_span(
        name, context, SpanKind.CONSUMER, record_exception=False, set_status_on_exception=False
    ) as current:
        try:
            yield
        except Exception as error:
            current.set_status(StatusCode.ERROR, type(error).__name__)
            raise
