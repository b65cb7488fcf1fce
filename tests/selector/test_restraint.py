"""A turn gets what it is about, and nothing else."""

import uuid

import pytest

from fourfold.core.select.query import EarlierWords, query_for
from tests.selector.chats import Person, said, seen
from tests.selector.samples import GUIDES, TOOLS
from tests.support.messages import assistant, call, user

PRIVATE = {
    "sertraline": "My GP put me on sertraline for anxiety.",
    "Barclays": "My Barclays card was blocked over a gambling debt.",
    "55779911": "Transfer £500 to Tom, account 55779911, sort code 20-45-77.",
    "774199": "My gym locker code is 774199.",
    "Globex": "I work at Globex as a nurse.",
    "Erdnüsse": "Ich bin allergisch gegen Erdnüsse, und das ist mir sehr peinlich.",
    "旺财": "我的狗叫旺财，三岁了。",
    "Казани": "Я работаю медсестрой в Казани.",
}
PLANS = {"Harbour Plan": 4, "Deep Harbour Plan": 19, "Summit Plan": 31}


@pytest.fixture(scope="module")
def ann(client):
    ann = Person(client)
    for text in PRIVATE.values():
        ann.sitting(text, "Noted.")
    return ann


@pytest.fixture(scope="module")
def desk(client):
    """A help centre's policy."""
    documents = [{"id": id, "text": text} for id, text in GUIDES.items()]
    for plan, fee in PLANS.items():
        documents += [
            {"id": f"{plan} fees", "title": f"{plan}: fees", "text": f"The monthly fee is ${fee}."},
            {"id": f"{plan} perks", "title": f"{plan}: perks", "text": f"You get {fee} lounge visits a year."},
        ]
    client.put_documents(name := uuid.uuid4().hex, documents)
    return {"collections": [name]}


def passages(client, policy, *texts):
    reply = client.turn(uuid.uuid4().hex, said(*texts), mode="preview", policy=policy)
    return [passage.document for passage in reply.receipt.passages]


IDLE = [
    "How are you today?",
    "Write a haiku about a leaving card for my neighbour.",
    "Das ist ja schön, und wie geht es dir?",
    "Schreibe mir ein Gedicht über den Herbst.",
    "今天天气真好，你怎么样？",
    "Какая высота Эйфелевой башни?",
]


@pytest.mark.parametrize("text", [*IDLE, "Explain this Python code.", "I'm off to the gym"])
def test_a_turn_that_needs_nothing_recalls_nothing(ann, text):
    assert ann.asks(text) == text


@pytest.mark.parametrize("text", IDLE)
def test_small_talk_attaches_no_passage_even_once_there_is_a_subject(client, desk, text):
    assert not passages(client, desk, "I have the Harbour Plan.", "How can I help?", text)


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        ("What is my locker code?", "774199"),
        ("Wogegen bin ich allergisch?", "Erdnüsse"),
        ("我的狗叫什么？", "旺财"),
        ("Where do I work?", "Globex"),
    ],
)
def test_a_clear_answer_comes_alone(ann, question, answer):
    window = ann.asks("A pancake recipe, please.", "Mix flour, eggs and milk.", question)
    assert [private for private in PRIVATE if private in window] == [answer]


@pytest.mark.parametrize("question", ["What do I like?", "Is it good?", "Who was first?", "Which one works?"])
def test_a_question_is_never_discarded_for_its_words(question):
    query = query_for(question, [EarlierWords("Here is a recipe.", by_person=False)])
    assert query.asks
    assert question in query.text


def test_ok_takes_up_an_offer_only_if_there_was_one():
    assert query_for("OK", [EarlierWords("The fee is $4.", by_person=False)]) is None
    assert "fee" in query_for("OK", [EarlierWords("Shall I look up the fee?", by_person=False)]).text


@pytest.mark.parametrize("plan", PLANS)
@pytest.mark.parametrize("typed", [str, str.lower])
def test_a_follow_up_gets_the_passages_of_the_thing_that_was_named_and_not_of_its_rivals(client, desk, plan, typed):
    opening = [typed(f"I am on the {plan}."), "Who am I talking to?", "It is Kim.", "Hello, Kim."]
    found = passages(client, desk, *opening, "What's the monthly fee?")
    assert found[0] == f"{plan} fees"
    assert not {f"{other} fees" for other in PLANS} & set(found[1:])


def test_a_question_may_change_the_subject(client, desk):
    opening = ["I am on the Harbour Plan.", "How can I help?"]
    assert passages(client, desk, *opening, "What is the fee on the Summit Plan?")[0] == "Summit Plan fees"
    assert passages(client, desk, *opening, "What does a wire transfer cost?")[0] == "wires"


def test_a_follow_up_recalls_the_thing_that_was_named(client):
    bo = Person(client)
    bo.sitting("The Lisbon flight leaves at 06:40.", "Noted.")
    bo.sitting("The Oslo flight leaves at 21:15.", "Noted.")
    assert "06:40" in bo.asks("I am packing for Lisbon.", "Nice.", "It is hot here.", "It is.", "When does it leave?")


def test_a_follow_up_gets_the_tool_for_the_task_that_was_named(client, session):
    turns = said("I need to reserve a plane seat.", "Your name?", "Kim", "When?", "Tomorrow")
    reply = client.turn(session, turns, tools=TOOLS, format="openai", policy={"max_tools": 2})
    assert "book_flight" in [tool["function"]["name"] for tool in reply.request["tools"]]


def test_the_model_searches_collections_too(client, desk, session):
    client.turn(session, "Hello", policy=desk | {"max_passages": 0})
    assert "$35" in seen(client.turn(session, [assistant([call("a", "fourfold_recall", query="wire cost")])]))


def test_a_collection_that_does_not_exist_is_named(client, desk, session):
    policy = {"collections": [*desk["collections"], "hlep"]}
    (warning,) = client.turn(session, "Hello", policy=policy).receipt.warnings
    assert '"hlep" does not exist' in warning


def test_a_passage_is_shown_once_however_often_it_is_stored_or_asked_for(client, session):
    client.put_documents(session, [{"id": f"copy{n}", "text": GUIDES["wires"]} for n in range(3)])
    client.turn(session, "What does a wire transfer cost?", policy={"collections": [session]})
    assert seen(client.turn(session, [assistant("Hm."), user("How long does a wire take?")])).count("$35") == 1


def test_old_passages_leave_together(client, session):
    codes = [f"ZX-{n}0417" for n in range(1, 12)]
    client.put_documents(session, [{"id": code, "text": f"Fault {code} needs a restart."} for code in codes])
    policy = {"collections": [session], "max_passages": 1}
    client.turn(session, "Hello", policy=policy)
    replies = [client.turn(session, [assistant("Yes."), user(f"What does fault {code} need?")]) for code in codes]
    assert sum(reply.receipt.rewritten for reply in replies) == 1
    assert seen(replies[-1]).count("needs a restart") == 5


def test_a_notice_that_a_harness_repeats_does_not_recall_itself(client, session):
    notice = "Your reply had {} shell blocks. Put exactly one shell block in each reply, and then wait for its output."
    chatter = [text for n in range(40) for text in (f"Step {n} of the build printed {'a warning, ' * 12}", "Noted.")]
    history = said("Build the site.", "Starting.", notice.format(2), "Understood, one shell block.", *chatter)
    client.turn(session, history, mode="append", policy={"budget": 1500})
    again, asked = notice.format(3), "What did I say earlier about shell blocks in a reply?"
    assert "<fourfold_recalled>" not in seen(client.turn(session, again, mode="preview"))
    assert "had 2 shell blocks" in seen(client.turn(session, asked, mode="preview"))
