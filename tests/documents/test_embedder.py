import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

from fourfold.adapters.models import calibration, remote
from fourfold.adapters.models.embedder import TextEmbedder
from fourfold.adapters.models.local import DEFAULT_MODEL, LocalEncoder
from fourfold.adapters.models.model_files import ModelUnavailable, model_file
from fourfold.core.isolate.agent.subagent import Assignment, Limits
from fourfold.core.ports import Thresholds
from fourfold.settings import Settings
from fourfold.wiring.search import load_embedder
from fourfold.workers.isolator.investigator import Investigator
from fourfold.workers.isolator.library import Library
from tests.isolator.materials import REFUNDS, handbook
from tests.support.models import shared_embedder


class Handler(BaseHTTPRequestHandler):
    """The default model as a strict endpoint, with its cosines squeezed between 0.75 and 1, as E5's are."""

    def log_message(self, *_):
        pass

    def do_POST(self):
        body, server = json.loads(self.rfile.read(int(self.headers["content-length"]))), self.server
        server.requests.append(texts := body["input"])
        status, rows = server.statuses.pop(0) if server.statuses else 200, []
        if (self.path, self.headers["authorization"], body["model"]) != ("/v1/embeddings", "Bearer dummy", "e5-mine"):
            status = 401
        elif len(texts) > 32 or not all(0 < len(text) <= 2000 for text in texts):
            status = 413
        elif status == 200:
            vectors = shared_embedder().embed((text.partition(": ")[2] for text in texts), remember=True)
            rows = [{"index": at, "embedding": [*row.tolist(), 3**0.5]} for at, row in enumerate(vectors)]
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps({"data": rows[::-1]}).encode())


@pytest.fixture
def endpoint(monkeypatch):
    monkeypatch.setattr(remote, "_WAITS", (0, 0))
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.statuses = [], []
        url = f"http://127.0.0.1:{server.server_port}/v1/"
        server.embedder = lambda: load_embedder(
            Settings(embedding_url=url, embedding_model="e5-mine", embedding_api_key="dummy")
        )
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_an_unknown_model_gets_thresholds_of_its_own(endpoint):
    embedder, common = endpoint.embedder(), shared_embedder()
    assert embedder.thresholds.unrelated == pytest.approx(0.8, abs=0.01)
    for question in ("How long does a refund take?", "Who wrote Hamlet?"):
        cosine = float(embedder.embed([REFUNDS])[0] @ embedder.query(question))
        wanted = float(common.embed([REFUNDS])[0] @ common.query(question))
        assert embedder.thresholds.scaled(cosine) == pytest.approx(wanted, abs=0.03)


def test_the_probes_put_the_default_model_on_the_common_scale():
    found = calibration.thresholds_of(shared_embedder().embed, shared_embedder().embed)
    assert (found.unrelated, found.strong) == pytest.approx((Thresholds().unrelated, Thresholds().strong), abs=0.015)


def test_an_endpoint_gets_batches_with_its_models_prefixes(endpoint):
    embedder, texts = endpoint.embedder(), [f"Crate {n}" for n in range(40)]
    endpoint.requests.clear()
    vectors = embedder.embed(texts)
    assert sorted(map(len, endpoint.requests)) == [8, 32]
    assert np.allclose(vectors[37], embedder.query("Crate 37"))
    assert (endpoint.requests[0][0][:9], endpoint.requests[-1]) == ("passage: ", ["query: Crate 37"])


def test_an_endpoint_is_tried_again_and_a_text_too_long_for_it_is_cut(endpoint):
    embedder = endpoint.embedder()
    endpoint.statuses = [429, 503]
    assert embedder.embed(["Short", "Long " * 2000]).shape == (2, 385)
    endpoint.statuses = [500] * 3
    with pytest.raises(ModelUnavailable, match="answered 500"):
        embedder.query("Anything")


def test_a_models_files_give_its_pooling_and_prefixes(tmp_path):
    (tmp_path / "1_Pooling").mkdir()
    (tmp_path / "model.onnx").symlink_to(model_file(DEFAULT_MODEL, "onnx/model_quantized.onnx"))
    (tmp_path / "tokenizer.json").symlink_to(model_file(DEFAULT_MODEL, "tokenizer.json"))
    (tmp_path / "1_Pooling/config.json").write_text('{"pooling_mode_cls_token": true}')
    (tmp_path / "config_sentence_transformers.json").write_text('{"prompts": {"query": "ask: "}}')
    embedder = TextEmbedder(LocalEncoder(str(tmp_path)))
    assert np.allclose(embedder.query("Why?"), embedder.embed(["ask: Why?"])[0])
    assert embedder.embed([REFUNDS])[0] @ shared_embedder().query(REFUNDS) < 0.9
    assert embedder.fingerprint != shared_embedder().fingerprint
    assert embedder.thresholds.unrelated > 0.5


async def test_without_an_embedder_a_long_text_is_read_by_keywords(endpoint):
    endpoint.statuses = [401]
    library = Library(endpoint.embedder)
    task = Assignment(handbook(), "When is money for a parcel returned?")
    finding = await Investigator(library, None, Limits()).find("acme", task, 60)
    library.close()
    assert (finding.status, finding.answer) == ("answered", REFUNDS)
    assert "keywords only" in finding.detail
