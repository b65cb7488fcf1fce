"""One contract for every index. Set TEST_QDRANT_URL to run it on a server too."""

import os
import random
import socket
import subprocess
import sys
import uuid

import numpy as np
import pytest
from filelock import Timeout
from qdrant_client import QdrantClient

from fourfold.adapters.index.qdrant_edge import EdgeIndex
from fourfold.adapters.index.qdrant_server import ServerIndex
from fourfold.core.ports import IndexDamaged, IndexUnavailable, Point, Where
from fourfold.core.select.labels import key
from tests.support.files import readable

pytestmark = pytest.mark.filterwarnings("ignore:.*(local Qdrant|Local mode)")

SERVER = os.environ.get("TEST_QDRANT_URL")
AXES = np.eye(64, dtype=np.float32)
OURS = Where("shelf", ("ours",))
HIGH = 1 << 127


@pytest.fixture(params=["edge", "local", *(["server"] if SERVER else [])])
def index(request, tmp_path):
    name = f"fourfold-test-{uuid.uuid4().hex}"
    if request.param == "edge":
        index = EdgeIndex(tmp_path, name, 64)
    else:
        client = QdrantClient(SERVER if request.param == "server" else ":memory:")
        index = ServerIndex(client, name, 64)
    index.upsert(
        [
            Point(1, "ann", "ours", "a", {"text": "one"}, {7: 1.0}, AXES[0]),
            Point(HIGH, "ann", "ours", "b", {"text": "二"}, {7: 1.0, 2**32 - 1: 1.0}, 0.6 * AXES[0] + 0.8 * AXES[1]),
            Point(3, "ann", "ours", "b", {"text": "words only"}, {9: 1.0}),
            Point(4, "bob", "theirs", "c", {}, {7: 2.0}, AXES[0]),
            Point(5, "ann", payload={"sequence": 12}),
        ]
    )
    yield index
    if request.param == "server":
        client.delete_collection(name)
    index.close()


def test_a_search_stays_on_its_shelves(index):
    assert index.nearest(OURS, AXES[0], 10) == pytest.approx({1: 1, HIGH: 0.6}, abs=0.01)
    assert list(index.matching(OURS, {7: 1, 2**32 - 1: 1}, 10)) == [HIGH, 1]
    assert set(index.matching(Where("shelf", ("ours", "theirs")), {7: 1}, 10)) == {1, HIGH, 4}
    assert index.nearest(Where("shelf", ("nobody's",)), AXES[0], 10) == {}


def test_scores_do_not_depend_on_other_shelves(index):
    before = index.matching(OURS, {7: 1, 9: 1}, 10)
    index.upsert([Point(100 + n, "bob", "theirs", "c", {}, {9: 1.0}) for n in range(50)])
    assert index.matching(OURS, {7: 1, 9: 1}, 10) == pytest.approx(before)


def test_chosen_points_score_as_they_do_in_a_full_search(index):
    assert index.matching(OURS, {7: 1}, 10, among=[1, 4]) == pytest.approx({1: index.matching(OURS, {7: 1}, 10)[1]})
    assert list(index.nearest(OURS, AXES[0], 10, among=[HIGH, 4])) == [HIGH]


def test_writing_a_point_again_replaces_all_of_it(index):
    index.upsert([Point(1, "ann", "ours", "a", {"text": "new"}, {8: 1.0})])
    assert list(index.matching(OURS, {7: 1}, 10)) == list(index.nearest(OURS, AXES[0], 10)) == [HIGH]
    assert index.payloads([1, 99]) == {1: {"text": "new", "owner": "ann", "shelf": "ours", "source": "a"}}


def test_deleting_takes_one_source_or_all_of_an_owner(index):
    everything = [1, HIGH, 3, 4, 5]
    index.delete(Where("source", ("b",)))
    assert set(index.payloads(everything)) == {1, 4, 5}
    assert index.matching(OURS, {9: 1}, 10) == {}
    index.delete(Where("owner", ("ann",)))
    assert set(index.payloads(everything)) == {4}


def test_a_branch_sees_itself_and_strangers_but_not_its_siblings(index):
    index.upsert([Point(n, "ann", "ours", f"s{n}", {"family": "f"}, {7: 1.0}) for n in (10, 11)])
    assert set(index.matching(Where("shelf", ("ours",), {"f": "s10", "g": "s12"}), {7: 1}, 10)) == {1, HIGH, 10}


def test_vectors_come_back_for_the_points_that_have_one(index):
    assert index.vectors([1, 3, 99]) == {1: pytest.approx(AXES[0], abs=0.02)}


def test_points_can_be_removed_by_id(index):
    index.remove([1, 99])
    assert set(index.payloads([1, HIGH])) == {HIGH}


def test_different_paths_have_different_keys():
    assert len({key("a", "b.c"), key("a.b", "c"), key("a", "b.c", None), key("a", "b.c", "")}) == 4


def test_a_folder_admits_one_process_and_keeps_one_model(tmp_path):
    first = EdgeIndex(tmp_path, "fourfold-old", 64)
    first.upsert([Point(1, "ann", vector=AXES[0])])
    with pytest.raises(Timeout):
        EdgeIndex(tmp_path, "fourfold-old", 64)
    first.close()
    second = EdgeIndex(tmp_path, "fourfold-new", 32)
    assert second.payloads([1]) == {}
    assert not (tmp_path / "fourfold-old").exists()
    second.close()


def test_a_crash_takes_the_embedded_index_back_to_its_last_flush(tmp_path):
    script = """
import os, pathlib, sys
from fourfold.adapters.index.qdrant_edge import EdgeIndex, Point, Where
index = EdgeIndex(pathlib.Path(sys.argv[1]), "fourfold-x", 64)
index.upsert([Point(1, "ann", "ours", "a", {}, {7: 1.0}), Point(9, "ann", payload={"sequence": 1})])
index.flush()
index.delete(Where("source", ("a",)))
index.upsert([Point(2, "ann", "ours", "a", {}, {7: 1.0}), Point(9, "ann", payload={"sequence": 2})])
os._exit(0)
"""
    subprocess.run([sys.executable, "-c", script, tmp_path], check=True)
    index = EdgeIndex(tmp_path, "fourfold-x", 64)
    assert index.payloads([9])[9]["sequence"] == 1
    assert list(index.matching(OURS, {7: 1}, 10)) == [1]
    index.close()


def test_a_server_that_is_down_gives_an_error_that_names_the_setting():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        index = ServerIndex.at(f"http://127.0.0.1:{closed.getsockname()[1]}", None, "fourfold-x", 64)
        with pytest.raises(IndexUnavailable, match="FOURFOLD_QDRANT_URL"):
            index.payloads([1])


@pytest.mark.parametrize(
    ("url", "meant"),
    [("https://localhost/q", "https://localhost/q"), ("http://localhost:6333", "http://localhost:6333")],
)
def test_a_url_without_a_port_means_its_schemes_port(url, meant):
    assert ServerIndex.at(url, None, "fourfold-x", 64)._client._client.rest_uri == meant


def test_deleted_text_is_in_no_file_however_the_rest_was_moved_about(tmp_path):
    index, dice = EdgeIndex(tmp_path, "fourfold-x", 64), random.Random(1)
    for round in range(6):
        texts = {dice.randrange(3000): dice.randint(1, 700) for _ in range(500)}
        index.upsert([Point(n, f"u{n % 3}", payload={"text": f"word{n % 3}x" * size}) for n, size in texts.items()])
        index.remove(dice.sample(range(3000), 400))
        if round % 2:
            index.flush()
    index.delete(Where("owner", ("u1",)))
    index.scrub("u1")
    words = [b"word1x", b"word2x"]
    files = [readable(path.read_bytes()) for path in tmp_path.rglob("*") if path.is_file()]
    assert [any(word in data for data in files) for word in words] == [False, True]
    index.close()


def test_a_damaged_index_starts_empty_and_a_whole_one_does_not(tmp_path):
    for spoil, kept in ((None, set()), (lambda path: os.truncate(path, 0), {1}), (flip, set()), (None, set())):
        index = EdgeIndex(tmp_path, "fourfold-x", 64)
        assert set(index.payloads([1])) == set(index.nearest(OURS, AXES[0], 5)) == kept
        index.upsert([Point(1, "ann", "ours", vector=AXES[0])])
        index.close()
        if spoil:
            spoil(next(tmp_path.rglob("chunk_*")))


def test_an_index_that_fails_in_use_gives_way_to_an_empty_one(tmp_path):
    index = EdgeIndex(tmp_path, "fourfold-x", 64)
    index.upsert([Point(1, "ann")])
    index.flush()
    index._payloads._db.execute("PRAGMA shrink_memory")
    os.truncate(tmp_path / "fourfold-x/payloads.sqlite", 100)
    with pytest.raises(IndexDamaged):
        index.payloads([1])
    index = EdgeIndex(tmp_path, "fourfold-x", 64)
    assert index.payloads([1]) == {}
    index.close()


def flip(path):
    with path.open("r+b") as file:
        file.write(b"garbage")
