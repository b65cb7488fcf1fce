"""The manifests' own commands, settings, secrets and NATS configuration, run as processes on loopback."""

import json
import re
import socket
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from fourfold.adapters.embedded import nats_binary
from fourfold.adapters.jetstream.connection import broker_for
from fourfold.adapters.jetstream.streams import CONSUMERS, WORK
from fourfold.client import Client
from fourfold.settings import Settings
from tests.support.certificates import issue_certificates
from tests.support.processes import FOURFOLD, WORKERS, Processes, free_port, get

ROOT = Path(__file__).parents[2]
pytestmark = pytest.mark.timeout(300)


def documents(path):
    return list(yaml.safe_load_all((ROOT / path).read_text()))


def container(document):
    return document["spec"]["template"]["spec"]["containers"][0]


PODS = {
    document["metadata"]["name"]: container(document)
    for document in documents("k8s/base/provision.yaml") + documents("k8s/base/roles.yaml")
    if document["kind"] != "Service"
}


def environment(name, secret):
    """What a pod gets under the production overlay."""
    maps = [
        documents(f"k8s/{layer}/kustomization.yaml")[0]["configMapGenerator"][0] for layer in ("base", "production")
    ]
    env = dict(literal.split("=") for map in maps for literal in map["literals"])
    for variable in container(documents("k8s/base/patches/fourfold.yaml")[0])["env"] + PODS[name].get("env", []):
        reference = variable.get("valueFrom", {}).get("secretKeyRef", {})
        if not reference.get("optional"):
            env[variable["name"]] = secret[reference["key"]] if reference else variable["value"]
    return env


def start_nats(processes, files, tls):
    """The StatefulSet's three nodes. Only addresses and paths differ from the cluster's."""
    ports = [SimpleNamespace(client=free_port(), monitor=free_port(), route=free_port()) for _ in range(3)]
    files = files | {"nats.conf": (ROOT / "k8s/base/nats.conf").read_text()}
    files |= dict.fromkeys(("client-tls.conf", "route-tls.conf"), (ROOT / "k8s/production/tls.conf").read_text())
    for number, own in enumerate(ports):
        folder = processes.folder / f"pod-{number}"
        folder.mkdir()
        local = {f"nats-{n}.nats-nodes.fourfold.svc:6222": f"localhost:{at.route}" for n, at in enumerate(ports)}
        local |= {"http_port: 8222": f"http: 127.0.0.1:{own.monitor}", "port: 4222": f"listen: 127.0.0.1:{own.client}"}
        local |= {"port: 6222": f"listen: 127.0.0.1:{own.route}", '"/data': f'"{folder}', "/etc/nats-tls": str(tls)}
        for name, text in files.items():
            for there, here in local.items():
                text = text.replace(there, here)
            (folder / name).write_text(text)
        command = [nats_binary.find(), "--config", folder / "nats.conf"]
        pod = {"POD_NAME": f"nats-{number}", "POD_ADDRESS": f'"localhost:{own.client}"'}
        processes.start("nats", command, own.monitor, "/healthz", **pod)
    processes.wait_ready()
    return ports[0]


@pytest.fixture(scope="module")
def collector():
    spans = []

    class Collector(BaseHTTPRequestHandler):
        def do_POST(self):
            batch = ExportTraceServiceRequest.FromString(self.rfile.read(int(self.headers["content-length"])))
            spans.extend(span for each in batch.resource_spans for scope in each.scope_spans for span in scope.spans)
            self.send_response(200)
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Collector) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield SimpleNamespace(url=f"http://127.0.0.1:{server.server_port}", spans=spans)
        server.shutdown()


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, collector):
    folder = tmp_path_factory.mktemp("cluster")
    secret, nats_files = (
        each["stringData"] for each in yaml.safe_load_all(subprocess.check_output(ROOT / "k8s/secrets"))
    )
    tls = issue_certificates(folder / "tls")
    tracing = {"OTEL_EXPORTER_OTLP_ENDPOINT": collector.url, "OTEL_BSP_SCHEDULE_DELAY": 50}
    with Processes(folder, **tracing) as processes, socket.socket() as no_qdrant:
        no_qdrant.bind(("127.0.0.1", 0))
        node = start_nats(processes, nats_files, tls)
        secret["nats-url"] = secret["nats-url"].replace("nats.fourfold.svc:4222", f"localhost:{node.client}")
        pods = {}
        for name, pod in PODS.items():
            port = free_port()
            local = {"0.0.0.0": "127.0.0.1", "8400": port, "/etc/nats-tls/ca.crt": tls / "ca.crt"}
            local["http://qdrant:6333"] = f"http://127.0.0.1:{no_qdrant.getsockname()[1]}"
            env = {key: local.get(value, value) for key, value in environment(name, secret).items()}
            pods[name] = processes.start(name, [FOURFOLD, *pod["args"]], name != "provision" and port, **env)
            if name == "provision":
                assert pods[name].popen.wait(120) == 0, pods[name].last_words()
        processes.wait_ready()
        broker = lambda: broker_for(Settings(nats_ca=tls / "ca.crt"), secret["nats-url"])  # noqa: E731
        yield SimpleNamespace(pods=pods, node=node, key=secret["api-keys"].partition(":")[2], broker=broker)


def test_compose_runs_the_same_commands_and_both_use_only_real_settings():
    services = documents("deploy/compose.yaml")[0]["services"]
    known = {f"FOURFOLD_{name.upper()}" for name in Settings.model_fields}
    secret = dict.fromkeys(("nats-url", "api-keys", "qdrant-api-key"), "")
    for name, pod in PODS.items():
        compose, kubernetes = set(services[name]["environment"]), set(environment(name, secret))
        assert services[name]["command"] == pod["args"]
        assert {key for key in compose | kubernetes if key.startswith("FOURFOLD_")} <= known
        assert kubernetes - compose == {"FOURFOLD_HOST", "FOURFOLD_PORT", "FOURFOLD_REPLICAS", "FOURFOLD_NATS_CA"}


def test_the_pods_answer_a_turn_even_with_qdrant_away_and_export_what_the_alerts_read(cluster):
    with Client(f"http://127.0.0.1:{cluster.pods['gateway'].port}", cluster.key) as client:
        assert "Hello" in str(client.turn("s", "Hello").request["messages"])
    for role in WORKERS:
        assert f'fourfold_consumer_lag{{consumer="{role}"' in get(cluster.pods[role].port, "/metrics")[1]
    exported = get(cluster.pods["writer"].port, "/metrics")[1]
    for name in re.findall(r"fourfold_\w+", (ROOT / "deploy/alerts.yaml").read_text()):
        assert f"# TYPE {name.removesuffix('_bucket')} " in exported


def test_keda_finds_every_consumer_on_three_replicas(cluster):
    scalers = documents("k8s/production/scaling.yaml")
    triggers = [trigger["metadata"] for scaler in scalers for trigger in scaler["spec"].get("triggers", [])]
    assert {(trigger["stream"], trigger["consumer"]) for trigger in triggers} == set(CONSUMERS)
    for trigger in triggers:
        report = json.loads(get(cluster.node.monitor, f"/jsz?acc={trigger['account']}&consumers=true&config=true")[1])
        stream = next(s for s in report["account_details"][0]["stream_detail"] if s["name"] == trigger["stream"])
        assert trigger["consumer"] in [consumer["name"] for consumer in stream["consumer_detail"]]
        assert stream["config"]["num_replicas"] == 3
    assert report["config"]["sync_always"]


async def test_each_turn_is_one_trace_even_when_it_waits_behind_another(cluster, collector):
    traces = [f"{number:032x}" for number in (1, 2, 3)]
    async with await cluster.broker().connect() as connection:
        replies = await connection.subscribe("fourfold.windows.default.traced.*")
        for trace in traces:
            body = json.dumps({"turn_id": trace, "messages": [{"role": "user", "content": "my secret"}]}).encode()
            headers = {"traceparent": f"00-{trace}-00000000000000aa-01"}
            await connection.publish("fourfold.turns.default.traced", body, headers=headers)
        for _ in traces:
            await replies.next_msg(60)

    def moves():
        names = [[span.name for span in list(collector.spans) if span.trace_id.hex() == trace] for trace in traces]
        return [set(each) for each in names]

    deadline = time.monotonic() + 20
    while moves() != [{"writer", "selector", "compressor"}] * 3 and time.monotonic() < deadline:
        time.sleep(0.05)
    assert moves() == [{"writer", "selector", "compressor"}] * 3
    assert "my secret" not in str(collector.spans)


async def test_readiness_fails_while_a_consumer_is_gone_and_provisioning_restores_the_service(cluster):
    pods = cluster.pods
    async with await cluster.broker().connect() as connection:
        await connection.jetstream().delete_consumer(WORK, "compressor")
    pods["compressor"].wait_ready(False)
    assert get(pods["compressor"].port, "/healthz")[0] == 200
    assert pods["writer"].is_ready()
    pods["provision"].start()
    assert pods["provision"].popen.wait(120) == 0
    pods["compressor"].wait_ready()
    with Client(f"http://127.0.0.1:{pods['gateway'].port}", cluster.key) as client:
        assert client.turn("restored", "Hello").request


def test_every_role_stops_cleanly_on_sigterm(cluster):
    roles = [cluster.pods[name] for name in ("gateway", *WORKERS)]
    for role in roles:
        role.popen.terminate()
    assert [role.popen.wait(30) for role in roles] == [0] * 5
