"""The usage overview, and the trace of refused turns."""

import asyncio
import uuid
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

from fourfold.adapters.jetstream.sessions import Sessions
from fourfold.client import Client, FourfoldError
from fourfold.client.inspection import Inspector
from fourfold.core.window.catalogue import prices_of
from fourfold.replay.overview.books import Books
from fourfold.service import in_background
from fourfold.settings import Settings
from fourfold.wiring.process import connected
from fourfold.workers.writer.retention import Retention
from fourfold_schemas.log import Commit
from fourfold_schemas.selection import Selection
from tests.admin.traces import until
from tests.isolator.materials import handbook
from tests.support.messages import assistant, user
from tests.support.offline import NOW, Offline

MODEL = "claude-sonnet-4-5"


def chat(turns=3, **first):
    session = Offline()
    replies = [session.turn([user("Hello.")], **{"model": MODEL} | first)]
    replies += [session.turn([assistant(handbook(3, "", seed=n)), user("Go on.")]) for n in range(1, turns)]
    return session, replies


def enter(books, name, events, at=NOW, first=0):
    """`first` gives the session inbox sequences of its own."""
    for event in events:
        if event.type == "accepted":
            ticket = event.ticket.model_copy(update={"attempt": event.ticket.attempt + first})
            event = event.model_copy(update={"ticket": ticket})
        books.take(name, name, Commit(release="0", at=at, event=event))
    return books


def total(session):
    return enter(Books(), "s", session.events).overview("t", None).total


def test_estimates_are_the_receipts_at_list_prices():
    session, replies = chat(12, policy={"budget": 1200})
    found, prices = total(session), prices_of(MODEL, NOW, 1000)
    tokens, cached = sum(reply.tokens for reply in replies), sum(reply.receipt.cached_tokens for reply in replies)
    assert (found.turns, found.estimated, found.tokens, found.cached_tokens) == (12, 12, tokens, cached)
    assert found.rewrites == sum(reply.receipt.rewritten for reply in replies) > 0
    assert found.cost_usd == pytest.approx((cached * prices.cache_read + (tokens - cached) * prices.cache_write) / 1e6)
    assert found.everything_tokens > tokens


@pytest.mark.parametrize(
    ("model", "usage"),
    [
        (MODEL, {"input_tokens": 100, "cache_read_input_tokens": 900}),
        ("gpt-5", {"prompt_tokens": 1000, "prompt_tokens_details": {"cached_tokens": 900}}),
    ],
)
def test_a_report_replaces_the_estimate_once_and_a_miscount_is_no_saving(model, usage):
    session, _ = chat(1, model=model, policy={"own_tools": []})
    for _ in range(2):
        session.turn([assistant("Hello.")], usage=usage, mode="append")
    found, prices = total(session), prices_of(model, NOW, 1000)
    assert (found.turns, found.estimated, found.tokens, found.cache_share, found.saved_usd) == (1, 0, 1000, 0.9, 0)
    assert found.cost_usd == pytest.approx((100 * prices.fresh + 900 * prices.cache_read) / 1e6)


def test_a_model_without_a_price_gives_no_money():
    found = total(chat(model=None)[0])
    assert (found.unpriced, found.cost_usd, found.cost_tokens > 0) == (3, None, True)


def test_a_branch_counts_only_its_own_turns():
    session, _ = chat(2)
    books = enter(Books(), "root", session.events)
    session.turn([assistant("Yes?"), user("More.")])
    found = enter(books, "branch", session.events).overview("t", None)
    assert (found.total, {one.session: one.turns for one in found.costliest}) == (
        total(session),
        {"root": 2, "branch": 1},
    )


def test_rankings_follow_the_period_and_each_change():
    books, (troubled, _) = Books(), chat(1)
    troubled.turn([assistant("Yes?"), user("And?")], selection=Selection(fallback=True))
    for n in range(1, 13):
        enter(books, f"s{n}", chat(n)[0].events, NOW - timedelta(days=n == 12), first=1000 * n)

    def costliest(since):
        return [one.session for one in books.overview("t", since).costliest]

    assert (costliest(None)[0], costliest(NOW.date())) == ("s12", [f"s{n}" for n in range(11, 1, -1)])
    books.close("s11")
    enter(books, "troubled", troubled.events)
    assert costliest(NOW.date())[0] == "s10"
    found = books.overview("t", None)
    assert [(one.session, one.fallbacks) for one in found.troubled] == [("troubled", 1)]
    assert [row.turns for row in found.days] == [55 + 2, 12]


@contextmanager
def gateway(service, tenant):
    settings = Settings(nats_url=service.nats_url, port=0, api_keys={"key": tenant})
    with in_background(settings, roles=()) as up, Client(up.url, "key") as client, Inspector(up.url, "key") as reader:
        yield SimpleNamespace(client=client, usage=reader.usage, get=lambda path: reader.http.get(path).json())


@pytest.fixture
def tenant():
    return uuid.uuid4().hex


def test_a_view_reads_only_what_is_new_and_agrees_with_a_gateway_that_reads_it_all(service, tenant, monkeypatch):
    with gateway(service, tenant) as warm:
        for name in ("login", "edited", "erased"):
            for words in ("Hello.", "My locker is LK-7719.", "Bye."):
                warm.client.turn(name, [assistant("Yes?"), user(words)][words == "Hello." :], model=MODEL)
        with pytest.raises(FourfoldError):
            warm.client.turn("login", [user(f"Rule {n} stays.", pin=True) for n in range(40)], policy={"budget": 300})
        first, parsed, parse = warm.usage(), [], Sessions.parse
        assert (first.tenant, first.total.turns, [one.session for one in first.troubled]) == (tenant, 10, ["login"])
        monkeypatch.setattr(Sessions, "parse", lambda self, entry: parsed.append(entry) or parse(self, entry))
        assert warm.usage() == first
        assert not [entry for entry in parsed if tenant in entry.subject]

        warm.client.turn("login", "It is me.", user="ann", policy={"budget": 9000})
        warm.client.erase_message("edited", "m3")
        warm.client.erase_session("erased")
        found = warm.usage()
        assert {one.session: one.turns for one in found.costliest} == {"login": 5, "edited": 3}
        with gateway(service, tenant) as cold:
            assert [(one.session, one.turns) for one in cold.usage().costliest] == [("login", 5), ("edited", 3)]
        assert [one["session"] for one in warm.get("/v1/sessions?contains=ann")["sessions"]] == ["login"]
        assert "was erased" in warm.get("/v1/sessions/erased/view")["error"]["message"]
        warm.client.erase_user("ann")
        assert "login" not in warm.usage().model_dump_json()


def test_turns_that_were_edited_away_are_not_part_of_sending_everything(service, tenant):
    with gateway(service, tenant) as ours:
        ours.client.turn("s", "Hello.", policy={"own_tools": []})
        ours.client.turn("s", [assistant(handbook(3)), user("Go on.")], turn_id="long")
        ours.client.turn("s", [assistant("Yes?"), user("Start again.")], replaces="long")
        found = ours.usage().total
    assert found.everything_tokens == found.tokens


def test_a_refused_turn_leaves_a_trace_without_its_text_until_it_is_erased(service, tenant):
    with gateway(service, tenant) as ours:

        def refuse(session, **body):
            assert ours.client.http.post(f"/v1/sessions/{session}/turns", json=body).status_code in (400, 422)

        refuse("malformed", user="ann", messages=[{"role": "robot", "content": "LK-7719"}])
        refuse("large", user="bob", messages=[user("LK-7719")], system=handbook(9), policy={"budget": 50})
        refuse("later", messages=7)
        ours.client.turn("later", "Hello.", user="ann")
        found = ours.get("/v1/refusals")["refusals"]
        assert [one["error"]["field"] for one in found] == ["messages", "system", "messages.0.role"]
        assert "LK-7719" not in str(found) and ours.usage().refused == 3
        ours.client.erase_user("ann")
        assert [one["session"] for one in ours.get("/v1/refusals")["refusals"]] == ["large"]
        ours.client.erase_session("large")
        assert ours.get("/v1/refusals")["refusals"] == []


async def test_retention_reaches_the_overview_and_the_refusals(tmp_path):
    settings = Settings(data=tmp_path, port=0)
    with in_background(settings, roles=("writer",)) as up, Client(up.url) as client, Inspector(up.url) as reader:
        with pytest.raises(FourfoldError, match="in time"):  # Nobody selects, so it fails once it is stored.
            Client(up.url, retries=0).turn("old", "Hello.", timeout=0.05)
        client.http.post("/v1/sessions/never/turns", json={"messages": 7})
        assert (reader.usage().total.failures, reader.usage().refused) == (1, 1)
        async with connected(settings, up.nats_url) as runtime:
            await Retention(runtime.bus, runtime.sessions).sweep(datetime.now(UTC))

        async def gone():
            found = await asyncio.to_thread(reader.usage)
            return not (found.total.turns or found.troubled or found.refused)

        await until(gone)
