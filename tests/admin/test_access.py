import asyncio

import httpx2
import pytest

from fourfold.adapters.jetstream.streams import INBOX
from fourfold.client import AsyncClient, FourfoldError
from fourfold.gateway import server
from fourfold.gateway.access import PROBES, check_binding
from fourfold.proxy.upstream import Upstream
from fourfold.service import running
from fourfold.settings import Settings
from fourfold.wiring.gateway import application
from fourfold.wiring.roles import working
from tests.admin.traces import Names, until, visit

SESSION = "/v1/sessions/none/messages"


def get(service, path, **headers):
    return httpx2.get(service.url + path, headers={name.replace("_", "-"): value for name, value in headers.items()})


@pytest.mark.parametrize("key", ["", "acme-ke", "acme:acme-key"])
def test_only_probes_and_static_files_answer_without_a_valid_key(acme, key):
    answers = visit(acme, Names("any", "anyone"), headers={"x-fourfold-key": key})
    opened = {route.split()[1] for route, (status, _) in answers.items() if status != 401}
    assert {path for path in opened if not path.startswith("/ui")} == PROBES
    assert acme.http.get("/openapi.json", headers={"x-fourfold-key": key}).status_code == 401


def test_a_key_is_taken_from_its_header_or_as_a_bearer_token(keyed):
    assert get(keyed, SESSION, x_fourfold_key="acme-spare").status_code == 404
    assert get(keyed, SESSION, authorization="bearer  acme-key").status_code == 404
    assert get(keyed, SESSION, authorization="Basic acme-key").status_code == 401
    assert get(keyed, SESSION, x_fourfold_key="clé".encode()).status_code == 401


def test_the_drop_in_endpoint_leaves_authorization_to_the_provider_and_refuses_in_its_shape(keyed, upstream):
    upstream.reset(lambda request: "OK")
    for path in ("/v1/messages", "/v1/messages/count_tokens"):
        response = httpx2.post(keyed.url + path, json={}, headers={"authorization": "Bearer acme-key"})
        assert (response.status_code, response.json()["type"]) == (401, "error")
        assert response.json()["error"]["type"] == "authentication_error"


def test_with_keys_any_host_is_served_and_a_kubelet_needs_none(keyed):
    assert get(keyed, "/readyz", host="10.1.2.3:8400").status_code == 200
    assert get(keyed, SESSION, host="fourfold.example", x_fourfold_key="acme-key").status_code == 404


def test_metrics_name_no_tenant_session_or_user(keyed, acme, marker):
    acme.turn(marker, marker, user=marker)
    metrics = get(keyed, "/metrics").text
    assert "fourfold_" in metrics and marker not in metrics and "acme" not in metrics


@pytest.mark.parametrize("host", ["localhost:8400", "LOCALHOST", "127.0.0.1:1", "[::1]:8400"])
def test_without_keys_loopback_names_are_served(service, host):
    assert get(service, SESSION, host=host, origin=f"http://{host}").status_code == 404


@pytest.mark.parametrize("name", ["site.example", "localhost.example", "127.0.0.1.example", "[::1", "null"])
def test_without_keys_a_foreign_host_or_origin_is_refused(service, name):
    assert get(service, SESSION, host=name).json()["error"]["type"] == "forbidden"
    assert get(service, SESSION, origin=name if name == "null" else f"https://{name}").status_code == 403


async def test_without_keys_a_caller_from_elsewhere_is_refused(service):
    transport = httpx2.ASGITransport(
        application(service.runtime, Upstream(service.runtime.settings)), client=("192.0.2.1", 1)
    )
    async with httpx2.AsyncClient(transport=transport, base_url="http://localhost") as caller:
        assert (await caller.get(SESSION)).status_code == 403


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.1", "gateway.example"])
def test_without_keys_the_gateway_does_not_listen_off_loopback(host, monkeypatch):
    monkeypatch.setattr(server.socket, "create_server", lambda *_, **__: pytest.fail("It tried to listen."))
    with pytest.raises(FourfoldError, match="FOURFOLD_API_KEYS"):
        server.listen(Settings(host=host))
    check_binding(Settings(host=host, api_keys="acme:key"))


async def test_a_full_inbox_refuses_at_once_and_loses_no_queued_turn(bare):
    async with (
        running(bare.model_copy(update={"max_queued": 3, "ack_wait": 5}), roles=[]) as service,
        AsyncClient(service.url, retries=0) as client,
    ):
        queued = asyncio.gather(*(client.turn("busy", f"Turn {n}", mode="append") for n in range(3)))
        await until(lambda: service.runtime.store.get(INBOX, 3))
        response = await client.http.post("/v1/sessions/other/turns", json={"mode": "append"}, timeout=3)
        assert (response.status_code, response.headers["retry-after"]) == (429, "1")
        assert response.json()["error"].items() >= {"type": "overloaded", "stored": False, "transient": True}.items()
        async with working(service.runtime, "writer"):
            await queued
            await client.turn("other", "There is room again.", mode="append")
        assert len((await client.messages("busy")).messages) == 3
