"""What is recalled is whole: with its outcome, its corrections and whatever replaced it."""

import pytest

from fourfold.core.select.abridging import abridged
from tests.selector.chats import Person, said
from tests.support.messages import assistant, call, result, user


@pytest.fixture
def ann(client):
    return Person(client)


def failed(id, text):
    return result(id, text) | {"is_error": True}


@pytest.mark.parametrize(
    "after",
    [
        ["Hang on, make that 4B.", "Done."],
        ["Is it raining?", "No.", "Sorry, I meant 4B.", "Done."],
        ["Lepiej 4B.", "Dobrze."],
        ["Ach, vertippt: 4B.", "Erledigt."],
    ],
)
def test_a_value_comes_with_its_correction(ann, after):
    ann.sitting("My parking space is 7C.", "Saved.", *after)
    window = ann.asks("Print a sign for my parking space.")
    assert window.index("7C") < window.index("4B")
    assert "raining" not in window
    assert ("[…]" in window) == (len(after) > 2)


@pytest.mark.parametrize(
    ("old", "new", "question"),
    [
        ("Send the lamp to 3 Birch Lane, Hull.", "Settled in at 41 Quay Road at last.", "Send a rug to my place."),
        ("I'm vegan.", "I eat eggs these days.", "Am I vegan?"),
        ("My doctor is Dr Patel.", "I've got a new GP, Dr Okafor.", "Who is my doctor?"),
        ("Please look into ticket TK-48213, the leak.", "TK-48213 is sorted, thanks.", "Did I report the leak?"),
    ],
)
def test_a_statement_comes_with_the_one_that_replaced_it_in_a_later_session(ann, old, new, question):
    ann.sitting(old, "Noted.")
    ann.sitting("I have started a new course of sertraline.", "Noted.")
    ann.sitting(new, "Noted.")
    window = ann.asks(question)
    assert window.index(old) < window.index(new)
    assert "sertraline" not in window


def test_a_request_comes_with_its_outcome_however_many_questions_and_steps_lie_between(ann):
    steps = [m for n in range(20) for m in (assistant([call(f"s{n}")]), user([result(f"s{n}", f"row {n}")]))]
    ann.sitting(
        *said("Please cancel my hotel in Ghent.", "What is your surname?", "Okafor", "Shall I go ahead?", "yes"),
        *steps,
        assistant([call("c", "cancel", room=12)]),
        user([failed("c", "The rate is non-refundable")]),
        assistant("I looked at every option that the booking allows. " * 12 + "Unfortunately it still stands."),
    )
    window = ann.asks("Did I cancel the hotel in Ghent?")
    assert "user: yes\n[…]\ntool call: cancel(room: 12)\ntool error: The rate is non-refundable\n" in window
    assert "[…] Unfortunately it still stands." in window


def test_each_of_two_parallel_calls_comes_with_its_own_result(ann):
    made = [
        {"id": id, "type": "function", "function": {"name": "refund", "arguments": f'{{"order": "{id}"}}'}}
        for id in ("ORD-11111", "ORD-22222")
    ]
    answers = [
        {"role": "tool", "tool_call_id": id, "content": text}
        for id, text in (("ORD-11111", "paid out"), ("ORD-22222", "declined"))
    ]
    ann.sitting(user("Sort out both."), {"role": "assistant", "tool_calls": made}, *answers, format="openai")
    assert "declined" in ann.asks("What happened to ORD-22222?")


def test_a_request_that_nothing_followed_says_so_and_borrows_no_reply_from_another_session(ann):
    ann.sitting("Cancel my magazine subscription, please.", at="2026-01-05T10:00:00Z")
    ann.sitting(assistant("All done, it is in the oven."), at="2026-01-05T10:00:01Z")
    window = ann.asks("Is my magazine subscription cancelled?")
    assert "please.\n[no reply or outcome is on record]" in window
    assert "All done" not in window


def test_days_are_the_speakers_own_and_the_model_is_told_which_day_it_is(ann):
    ann.sitting("My piano exam is tomorrow.", at="2026-03-03T07:30:00+13:00")
    window = ann.asks("When is my piano exam?", at="2026-06-01T23:30:00-07:00")
    assert "[Tue 2026-03-03]\nuser: My piano" in window
    assert "[Recalled on Mon 2026-06-01]" in window


def test_pasted_text_is_not_the_persons_and_a_harnesss_reminder_is_nobodys(ann):
    ann.sitting(
        "<system-reminder>The allergy tool is off.</system-reminder>\nSum up:\n> I have a nut allergy. Bo", "OK"
    )
    window = ann.asks("Do I have a nut allergy?")
    assert "pasted by the user: > I have a nut allergy" in window
    assert "Sum up:\n [pasted]" in window
    assert "tool is off" not in window


def test_a_window_that_shows_a_statement_gets_a_correction_that_is_made_elsewhere_later(client, ann, session):
    ann.sitting("My locker code is 1111.", "Noted.")
    client.turn(session, "What is my locker code?", user=ann.id)
    ann.sitting("I changed my locker code to 2222.", "Noted.")
    reply = client.turn(session, [assistant("One moment."), user("So what is my locker code?")])
    assert "2222" in str(reply.request)


def test_an_abridged_reply_marks_each_gap():
    text = "I checked. " + "There are many rules about this. " * 20 + "It could not be done. Shall I try again?"
    assert abridged(text, 16) == "I checked. […] It could not be done. Shall I try again?"
    assert abridged("Done.", 16) == "Done."
