import json
from datetime import UTC

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter

from fourfold.core.text.json_reader import has_too_many_values, read_json
from fourfold_schemas.base import Time
from fourfold_schemas.errors import FourfoldError
from fourfold_schemas.turns import MAX_NESTING

awkward = st.text('a\\",[]{}u d83\ud83d\ude00', max_size=12)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | awkward,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(awkward, inner, max_size=4),
)


def counted(value):
    children = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return 1 + sum(map(counted, children))


@given(awkward)
def test_only_half_pairs_are_replaced(text):
    whole = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    assert read_json(json.dumps([text]).encode()) == [whole]


@given(values, st.sampled_from([None, 1]))
def test_values_are_counted_exactly_whatever_the_strings_hold(value, indent):
    data = json.dumps(value, indent=indent).encode() + b" " * 100
    assert has_too_many_values(data, counted(value) - 1) and not has_too_many_values(data, counted(value))


@pytest.mark.parametrize(
    ("data", "kind"),
    [
        (b"[" * (MAX_NESTING + 1) + b"]" * (MAX_NESTING + 1), "too_large"),
        (b"[" * 5000, "too_large"),
        (b"[NaN]", "invalid_request"),
        (b"-1e999", "invalid_request"),
        (b'["\xff"]', "invalid_request"),
        (b'["\0\\ud83d"]', "invalid_request"),
        (b"9" * 5000, "invalid_request"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_what_cannot_be_stored_is_refused(data, kind):
    with pytest.raises(FourfoldError, match=f"{kind}: line 3"):
        read_json(data, "line 3")


def test_the_deepest_nesting_passes():
    assert read_json(b"\xef\xbb\xbf" + b"[" * MAX_NESTING + b"]" * MAX_NESTING)


@pytest.mark.parametrize("stored", ["0001-01-01T00:00:00+01:00", "9999-12-31T23:59:59-11:00"])
def test_any_time_in_an_old_log_can_be_computed_with(stored):
    assert TypeAdapter(Time).validate_python(stored).astimezone(UTC).year in (1000, 9999)


def test_every_way_in_mends_half_an_emoji(client, session):
    assert "kettle \ufffd" in str(client.turn(session, "Lovely kettle \ud83d").request)
    record = client.http.put(f"/v1/users/{session}/memories/k", content=b'{"text": "kettle \\ud83d"}')
    assert record.json()["text"] == "kettle \ufffd"


def test_every_typed_body_goes_through_the_reader(client, session):
    client.turn(session, "Hello")
    paths = client.http.get("/openapi.json").json()["paths"]
    routes = [
        (method, path)
        for path, methods in paths.items()
        for method, route in methods.items()
        if "application/json" in route.get("requestBody", {}).get("content", {})
    ]
    assert len(routes) >= 7
    for method, path in routes:
        url = "/".join(session if step.startswith("{") else step for step in path.split("/"))
        response = client.http.request(method, url, content=b'{"a":' + b"[" * 70 + b"]" * 70 + b"}")
        assert response.status_code == 413, path
