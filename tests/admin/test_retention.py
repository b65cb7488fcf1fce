import asyncio
from datetime import UTC, datetime

import pytest

from fourfold.adapters.jetstream.streams import LOG
from fourfold.adapters.jetstream.tombstones import cutoff_now
from fourfold.client import AsyncClient, FourfoldError
from fourfold.service import running
from fourfold.workers.writer.retention import Retention
from fourfold_schemas.admin import Expire
from tests.admin.traces import streams_with, until
from tests.support.messages import noise, user


async def test_with_two_writers_idle_sessions_expire_and_everything_else_stays(bare, marker):
    settings = bare.model_copy(update={"retention_days": 1.5 / 86_400})
    async with (
        running(settings, ["writer"]) as service,
        running(settings, ["writer"], gateway=False),
        AsyncClient(service.url, retries=0) as client,
    ):
        store, sent = service.runtime.store, []
        await client.turn("idle", [user(marker, extra=noise())], user="ada", mode="append")
        await client.remember("ada", "city", "Lives in Lisbon.")

        async def expired():
            sent.append(await client.turn("active", "Still here.", user="ada", mode="append"))
            await asyncio.sleep(0.1)
            return not await streams_with(store, marker)

        await until(expired)
        assert len((await client.messages("active")).messages) == len(sent) > 1
        assert (await client.memory("ada", "city")).text == "Lives in Lisbon."
        assert list((await store.subjects(LOG, "fourfold.log.*.*.session.idle")).values()) == [1]
        with pytest.raises(FourfoldError, match="not_found"):
            await client.messages("idle")


async def test_a_session_that_goes_on_or_begins_again_outlives_a_late_expiry(acme, beside, session):
    async def expiry():
        head = await beside.sessions.find("acme", session)
        return Expire(key=head.key, seq=head.seq, cut=await cutoff_now(beside.store))

    retention = Retention(beside.bus, beside.sessions)
    acme.turn(session, "One.", mode="append")
    late = await expiry()
    acme.turn(session, "Two.", mode="append")
    await retention.expire(late)
    assert len(acme.messages(session).messages) == 2

    await retention.expire(due := await expiry())
    acme.turn(session, "Anew.", mode="append")
    for task in (late, due):
        await retention.expire(task)
    await retention.sweep(datetime(2020, 1, 1, tzinfo=UTC))
    assert acme.messages(session).messages == [user("Anew.")]
