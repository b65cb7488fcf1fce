"""A full store refuses turns with a typed error, keeps what it acknowledged, and carries on once there is room."""

import json
import re
from dataclasses import replace

import nats
import pytest

from fourfold.adapters.jetstream.streams import HOPS, INBOX, KEYS, LOG
from fourfold.client import Client
from fourfold.service import in_background
from fourfold.settings import Settings
from fourfold_schemas.errors import FourfoldError
from tests.support.processes import Processes


def text(number):
    return f"Message {number}. " + "Some words. " * 200


def send(client, number):
    return client.turn("s", text(number), turn_id=f"t{number}", policy={"recall": "off"})


def fill(client):
    """Send turns until one is refused. Returns its number and its error."""
    for number in range(300):
        try:
            send(client, number)
        except FourfoldError as refusal:
            return number, refusal.error
    pytest.fail("The store never filled up.")


def transcript(client):
    try:
        return [message["content"] for message in client.messages("s").messages]
    except FourfoldError as refusal:
        assert refusal.error.type == "not_found"
        return []


def assert_nothing_was_lost(client, refused):
    assert transcript(client)[:refused] == [text(number) for number in range(refused)]
    assert send(client, refused).request
    assert transcript(client) == [text(number) for number in range(refused + 1)]


@pytest.mark.parametrize(("stream", "size"), [(LOG, 20_000), (KEYS, 1000), (HOPS, 1), (INBOX, 1)])
async def test_a_full_stream_refuses_clearly_and_loses_nothing(tmp_path, stream, size):
    with in_background(Settings(data=tmp_path, port=0)) as service, Client(service.url, retries=0) as client:
        async with await nats.connect(service.nats_url) as connection:
            js = connection.jetstream()
            config = (await js.stream_info(stream)).config
            await js.update_stream(replace(config, max_bytes=size))
            refused, error = fill(client)
            assert (error.type, error.transient) == ("storage_full", True)
            assert error.stored in (None, text(refused) in transcript(client))
            await js.update_stream(config)
        assert_nothing_was_lost(client, refused)


async def test_turns_that_the_inbox_acknowledged_wait_in_order_for_room_in_the_log(tmp_path):
    with in_background(Settings(data=tmp_path, port=0), ["writer"]) as service, Client(service.url) as client:
        async with await nats.connect(service.nats_url) as connection:
            js, replies = connection.jetstream(), await connection.subscribe("fourfold.windows.default.s.t2")
            config = (await js.stream_info(LOG)).config
            await js.update_stream(replace(config, max_bytes=1))
            for number in range(3):
                body = {
                    "turn_id": f"t{number}",
                    "mode": "append",
                    "messages": [{"role": "user", "content": text(number)}],
                }
                await js.publish("fourfold.turns.default.s", json.dumps(body).encode())
            assert json.loads((await replies.next_msg(30)).data)["error"]["type"] == "storage_full"
            await js.update_stream(config)
            while "error" in json.loads((await replies.next_msg(30)).data):
                pass
        assert transcript(client) == [text(number) for number in range(3)]


def test_a_full_disk_refuses_clearly_and_loses_nothing(tmp_path):
    with Processes(tmp_path) as processes:
        (node,) = processes.nats(jetstream="max_file_store: 60KB")
        settings = Settings(data=tmp_path, port=0, nats_url=node.url)
        with in_background(settings) as service, Client(service.url, retries=0) as client:
            refused, error = fill(client)
            assert refused > 0
            assert error.type == "storage_full"
            node.kill()
            config = node.command[-1]
            config.write_text(re.sub("60KB", "1GB", config.read_text()))
            node.start()
            node.wait_ready()
            with Client(service.url) as patient:
                assert_nothing_was_lost(patient, refused)
