from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fourfold.core.write.memory import records
from fourfold.core.write.memory.outdated import marked, outdated_in
from fourfold.core.write.memory.state import Stored
from fourfold.core.write.memory.view import View
from fourfold_schemas.branches import Lineage, branch_id
from fourfold_schemas.errors import FourfoldError
from fourfold_schemas.memory import Change, Fact, Source, Statement


def day(number):
    return datetime(2026, 1, 1, tzinfo=UTC) + timedelta(days=number)


class Book:
    def __init__(self):
        self.stored = Stored()

    def apply(self, changed):
        self.stored = self.stored.after((Change(records=tuple(changed)), 1))

    def put(self, key, text, now=50, **fields):
        changed, reply = records.declare(self.stored.records, key, Statement(text=text, **fields), day(now))
        self.apply(changed)
        return reply

    def hear(self, key, text, on, session="s", **fields):
        source = Source(at=day(on), session=session, message=on, quote=f"as I said, {text}")
        self.apply(records.learn(self.stored.records, [Fact(key=key, text=text, source=source, **fields)], day(99)))

    def shown(self, scope=None, now=99, lines=None):
        view = View(self.stored.records, scope, day(now), lines)
        return {key: view.hit(record).text for key, record in view.live.items()}

    def values(self, key):
        return [(value.text, len(value.sources)) for value in self.stored.records[None, key].values]


@pytest.fixture
def book():
    return Book()


@given(st.lists(st.tuples(st.integers(1, 40), st.sampled_from("ABC")), min_size=1, unique_by=lambda said: said[0]))
def test_the_latest_statement_is_current_in_whatever_order_they_are_read(statements):
    book = Book()
    for on, text in statements + statements[-1:]:
        book.hear("address", text, on)
    assert book.values("address")[-1][0] == max(statements)[1]


def test_a_repeat_adds_a_source_even_under_another_key(book):
    book.hear("city", "Lives in York", 1)
    book.hear("city", "lives in  York.", 2)
    book.hear("town", "Lives in York", 3)
    book.hear("town", "Lives in York", 3)
    assert book.values("city") == [("Lives in York", 3)] and len(book.stored.records) == 1


def test_going_back_to_an_old_value_supersedes_again(book):
    for text in "ABA":
        reply = book.put("plan", text)
    assert (reply.text, reply.status, reply.replaces) == ("A", "current", "B")


def test_a_backdated_value_only_joins_the_history(book):
    book.put("plan", "new")
    assert book.put("plan", "old", at=day(1)).status == "superseded"
    assert book.shown()["plan"].startswith("plan: new")


def test_a_correction_wins_over_a_value_dated_in_the_future(book):
    book.put("plan", "typo", at=day(5000))
    assert book.put("plan", "right").status == "current"


def test_an_older_value_never_returns_when_the_newer_expires(book):
    book.put("stay", "Hotel Alma")
    book.put("stay", "Hotel Brio", expires_at=day(60))
    assert "Brio" in book.shown(now=59)["stay"] and book.shown(now=60) == {}
    book.put("stay", "Hotel Cora", now=61)
    assert "Brio" not in book.shown()["stay"]


def test_setting_the_same_text_moves_only_the_expiry(book):
    book.put("pass", "gold", expires_at=day(60))
    reply = book.put("pass", "gold", now=51)
    assert (reply.expires_at, reply.replaces, len(reply.sources)) == (None, None, 2)


def test_what_was_said_before_a_retraction_stays_retracted_however_late_it_is_read(book):
    book.hear("diet", "vegan", 1)
    book.hear("diet", "", 5, retracts=True)
    book.hear("diet", "vegetarian", 3)
    assert book.shown() == {}
    book.hear("diet", "pescatarian", 6)
    assert book.shown() == {"diet": "diet: pescatarian [the user said so on 2026-01-07]"}


def test_only_a_callers_unscoped_record_applies_in_every_scope(book):
    book.put("language", "French")
    book.put("language", "German", scope="berlin")
    book.put("language", "Dutch")
    book.hear("pet", "a cat", 1)
    book.hear("budget", "900", 2, scope="berlin")
    assert book.shown().keys() == {"language", "pet"}
    assert book.shown("paris").keys() == {"language"}
    assert book.shown("berlin").keys() == {"language", "budget"} and "German" in book.shown("berlin")["language"]


def test_a_fact_from_one_scope_yields_to_the_callers_later_correction(book):
    book.put("address", "A", now=1)
    book.hear("address", "B", 2, scope="billing")
    assert book.shown("billing")["address"].startswith("address: B") and "B" not in book.shown()["address"]
    book.put("address", "C", now=3)
    assert book.shown("billing")["address"].startswith("address: C")


def test_nothing_that_a_user_says_changes_a_pinned_record(book):
    book.put("plan", "silver", now=1, pin=True)
    book.hear("plan", "gold", 2)
    book.hear("plan", "gold", 3, scope="billing")
    book.hear("plan", "", 4, retracts=True)
    assert book.shown() == book.shown("billing") == {"plan": "plan: silver [as of 2026-01-02]"}


def test_dates_at_the_ends_of_the_calendar_are_shown(book):
    book.put("plan", "gold", at="1000-01-01T00:00:00+05:00", expires_at="9999-12-31T23:59:59-05:00")
    assert book.shown() == {"plan": "plan: gold [as of 1000-01-01; expires 9999-12-31]"}


def test_a_branch_sees_nothing_that_was_extracted_from_its_sibling(book):
    book.hear("city", "York", 1, session="other")
    book.hear("city", "Leeds", 2, session="chat")
    branch = branch_id("chat", "edit")
    assert View(book.stored.records, None, day(9)).has_sibling_of(branch)
    assert book.shown(lines={"chat": Lineage(session=branch)}) == {
        "city": "city: York [the user said so on 2026-01-02]"
    }
    assert "Leeds" in book.shown(lines={"chat": Lineage(session=branch, inherited={"chat": 9})})["city"]


def test_erasing_a_session_keeps_what_another_source_also_gave(book):
    book.hear("city", "York", 1, session="gone")
    book.hear("city", "York", 2, session="kept")
    book.hear("illness", "asthma", 3, session="gone")
    left = book.stored.without("gone")
    assert [record.key for record in left.records] == ["city"] and "gone" not in left.model_dump_json()


def test_history_and_sources_are_bounded(book):
    for number in range(30):
        book.put("counter", str(number))
        book.put("same", "x", now=number)
    assert [text for text, _ in book.values("counter")] == [str(number) for number in range(10, 30)]
    assert book.values("same") == [("x", 20)] and book.put("same", "x").at == day(0)


def test_a_full_memory_drops_only_a_dead_record(book, monkeypatch):
    monkeypatch.setattr(records, "MAX_RECORDS", 2)
    book.put("kept", "x")
    book.put("brief", "y", expires_at=day(51))
    with pytest.raises(FourfoldError, match="up to 2"):
        book.put("third", "z")
    book.put("kept", "corrected")
    book.put("third", "z", now=52)
    assert {key for _, key in book.stored.records} == {"kept", "third"}


@pytest.mark.parametrize(
    ("said", "on", "is_marked"),
    [
        ("Send it to 12 Oak Street in Leeds.", 1, True),
        ("I live on Oak Street, number 12.", 1, True),
        ("I moved from 12 Oak Street, Leeds to 9 Elm Road, York.", 1, False),
        ("My sister is at 12 Oak Street in Leeds.", 60, False),
        ("I would like 12 oak chairs.", 1, False),
    ],
)
def test_only_an_earlier_message_that_gives_the_old_value_is_marked(book, said, on, is_marked):
    book.put("address", "12 Oak Street, Leeds", now=2)
    book.put("address", "9 Elm Road, York")
    note = " [Corrected on 2026-02-20: 9 Elm Road, York]"
    assert marked(said, day(on), list(outdated_in(book.stored.records.values(), day(99)))) == said + note * is_marked
