"""The native interface, used with nats-py and nothing of ours."""

import json

import nats
import pytest

from tests.support.messages import unmarked


@pytest.fixture
async def connection(service):
    connection = await nats.connect(service.nats_url)
    yield connection
    await connection.close()


async def exchange(connection, session, body, headers=None):
    windows = await connection.subscribe(f"fourfold.windows.default.{session}.*")
    data = body if isinstance(body, bytes) else json.dumps(body).encode()
    await connection.publish(f"fourfold.turns.default.{session}", data, headers=headers)
    pieces = [await windows.next_msg(30)]
    for _ in range(int(pieces[0].headers.get("Fourfold-Piece", "0/1").split("/")[1]) - 1):
        pieces.append(await windows.next_msg(30))
    await windows.unsubscribe()
    return pieces[0].subject.rpartition(".")[2], json.loads(b"".join(piece.data for piece in pieces))


def turn(id, text, **fields):
    return {"turn_id": id, "messages": [{"role": "user", "content": text}], **fields}


async def test_a_plain_publish_gets_its_window_and_publishing_again_repeats_it(connection, session):
    name, reply = await exchange(connection, session, turn("t-1", "Hello"))
    assert (name, unmarked(reply["request"]["messages"])) == ("t-1", [{"role": "user", "content": "Hello"}])
    assert await exchange(connection, session, turn("t-1", "Hello")) == (name, reply)


async def test_turns_published_without_waiting_are_committed_in_order(connection, session):
    last = await connection.subscribe(f"fourfold.windows.default.{session}.t29")
    for n in range(30):
        body = turn(f"t{n}", f"line {n}", mode=("append", "preview", "window")[n % 3])
        await connection.publish(f"fourfold.turns.default.{session}", json.dumps(body).encode())
    messages = unmarked(json.loads((await last.next_msg(30)).data)["request"]["messages"])
    assert [message["content"] for message in messages] == [f"line {n}" for n in range(30) if n % 3 != 1]


@pytest.mark.parametrize(
    ("body", "subject", "field"),
    [
        (b"not json", "__", None),
        (b"", "__", None),
        ({"messages": []}, "__", "turn_id"),
        ({"turn_id": "t-1", "messages": "hi"}, "t-1", "messages"),
        ({"turn_id": 7}, "7", "turn_id"),
        ({"turn_id": "t-1", "version": 2}, "t-1", "version"),
        (b'{"turn_id": "t-1", "messages": [', "t-1", None),
    ],
)
async def test_a_malformed_event_gets_a_typed_error_and_the_session_goes_on(connection, session, body, subject, field):
    name, reply = await exchange(connection, session, body)
    assert (name, reply["error"]["type"], reply["error"]["field"]) == (subject, "invalid_request", field)
    assert "request" in (await exchange(connection, session, turn("t-1", "Hello")))[1]


async def test_a_turn_just_under_the_payload_limit_needs_no_parcel(connection, session):
    text = "interdisciplinary " * 58_000
    _, reply = await exchange(connection, session, turn("t", text, policy={"budget": 900_000}))
    assert unmarked(reply["request"]["messages"])[0]["content"] == text


async def test_a_large_body_travels_as_a_parcel(connection, session):
    text = "interdisciplinary " * 80_000
    data = json.dumps(turn("big", text, policy={"budget": 900_000})).encode()
    headers = {"Fourfold-Parcel": "p1/3"}
    assert (await exchange(connection, session, {"turn_id": "big"}, headers))[1]["error"]["type"] == "invalid_request"
    for n in range(3):
        await connection.request(f"fourfold.parcels.default.{session}.p2.{n}", data[n * 500_000 : (n + 1) * 500_000], 5)
    _, reply = await exchange(connection, session, {"turn_id": "big"}, {"Fourfold-Parcel": "p2/3"})
    assert unmarked(reply["request"]["messages"])[0]["content"] == text
