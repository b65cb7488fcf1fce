import json
import logging
from types import SimpleNamespace

import httpx2
import pytest
from prometheus_client import REGISTRY, CollectorRegistry, Counter

from fourfold import telemetry
from fourfold.core.ports import IndexUnavailable, ModelError
from fourfold.telemetry import logs, metrics
from fourfold_schemas.errors import FourfoldError


def sample(name, **labels):
    return REGISTRY.get_sample_value(name, labels) or 0


def test_a_failed_move_is_timed_and_counted():
    with pytest.raises(KeyError), telemetry.move("failing"):
        assert telemetry.trace_headers() == {}
        raise KeyError
    assert sample("fourfold_move_seconds_count", role="failing") == 1
    assert sample("fourfold_move_errors_total", role="failing") == 1


def test_a_receipt_adds_to_tokens_cache_reuse_and_rewrites():
    def totals():
        history = sample("fourfold_window_tokens_total", claim="history")
        return history, sample("fourfold_cached_tokens_total"), sample("fourfold_rewrites_total")

    history, cached, rewrites = totals()
    telemetry.record_receipt(SimpleNamespace(claims={"history": 70}, cached_tokens=30, rewritten=True))
    assert totals() == (history + 70, cached + 30, rewrites + 1)


def test_label_values_cannot_multiply_series():
    registry = CollectorRegistry()
    series = metrics._Series(Counter("things", "Things", ["kind"], registry=registry))
    for number in range(500):
        series(str(number)).inc()
    assert registry.get_sample_value("things_total", {"kind": "other"}) == 500 - metrics.MAX_SERIES


@pytest.mark.parametrize("logger", ["fourfold.writer", "asyncio"])
def test_logs_carry_ids_and_frames_but_no_exception_text(logger, caplog):
    try:
        raise ValueError("card 4242") from KeyError("card 4242")
    except ValueError as error:
        detail = error if logger.startswith("fourfold") else str(error)
        logging.getLogger(logger).exception("failed: %s", detail, extra={"session": "s1", "body": "card 4242"})
    text = logs.JsonFormatter("writer").format(caplog.records[0])
    line = json.loads(text)
    assert "card" not in text
    assert (line["role"], line["session"]) == ("writer", "s1")
    assert [error["type"] for error in line["errors"]] == ["ValueError", "KeyError"]
    assert "test_telemetry.py" in line["errors"][0]["frames"][0]


@pytest.mark.parametrize(
    ("error", "kept"),
    [
        (ModelError("rejected", "check the key"), "check the key"),
        (IndexUnavailable("Qdrant answered 401."), "Qdrant answered 401."),
        (FourfoldError.of("storage_full", "No room."), "No room."),
        (FourfoldError.of("invalid_request", "Two tools are named card."), "FourfoldError"),
        (FileNotFoundError(2, "card", "card.pdf"), "No such file"),
    ],
)
def test_logs_keep_diagnoses_of_the_setup(error, kept, caplog):
    logging.getLogger("fourfold.writer").warning("failed: %s", error, exc_info=error)
    text = logs.JsonFormatter("writer").format(caplog.records[0])
    assert text.count(kept) == 2 and "card" not in text


async def test_readiness_follows_the_callback_while_liveness_holds():
    answers = [True, False]  # And then it raises.

    async def ready():
        return answers.pop(0)

    async with (
        telemetry.probe_server("127.0.0.1", 0, ready) as port,
        httpx2.AsyncClient(base_url=f"http://127.0.0.1:{port}", trust_env=False) as http,
    ):
        paths = ["/readyz", "/readyz", "/readyz", "/healthz", "/other"]
        assert [(await http.get(path)).status_code for path in paths] == [200, 503, 503, 200, 404]
        assert "fourfold_windows_total" in (await http.get("/metrics")).text
