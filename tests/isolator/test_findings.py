import pytest

from fourfold.core.isolate.agent.subagent import Assignment, Limits
from fourfold.core.isolate.join import joined
from fourfold.core.window.findings import delegate_answer
from fourfold.workers.isolator.investigator import Investigator
from fourfold.workers.isolator.library import Library
from fourfold_schemas.isolation import Finding, Quote, Subtask
from tests.isolator.materials import REFUNDS, handbook
from tests.support.anthropic_server import Reply, call, in_order
from tests.support.models import shared_embedder

QUESTION, TEXT = "How long does a refund take?", handbook()
DAYS = {"type": "object", "properties": {"days": {"type": "integer"}}, "required": ["days"]}


@pytest.fixture(scope="module")
def library():
    library = Library(shared_embedder)
    yield library
    library.close()


def find(library, claude=None, seconds=60, material=TEXT, question=QUESTION, **fields):
    return Investigator(library, claude, Limits()).find("acme", Assignment(material, question, **fields), seconds)


async def test_without_a_model_the_best_sentence_is_the_answer(library):
    finding = await find(library)
    assert (finding.status, finding.answer, finding.method) == ("answered", REFUNDS, "extractive")
    assert all(quote.text == TEXT[quote.start : quote.end] for quote in finding.quotes)


@pytest.mark.parametrize(
    ("fields", "status", "detail"),
    [
        ({"question": "Who composed the Goldberg Variations?"}, "not_found", ""),
        ({"material": " \n"}, "not_found", "no text"),
        ({"answer_schema": DAYS}, "failed", "Only a model"),
        ({"answer_schema": {"type": "days"}}, "failed", "not a JSON Schema"),
        ({"seconds": -1, "material": handbook(seed=5)}, "timed_out", "deadline"),
    ],
)
async def test_what_is_not_an_answer_says_so(library, fields, status, detail):
    finding = await find(library, **fields)
    assert (finding.status, finding.answer) == (status, "")
    assert detail in finding.detail


async def test_a_models_answer_comes_typed_with_the_places_of_its_quotes(library, model, claude):
    report = call("report", status="answered", answer={"days": 45}, quotes=[REFUNDS], assumptions=["Calendar days."])
    model.reset(in_order(Reply([report])))
    finding, at = await find(library, claude, answer_schema=DAYS), TEXT.index(REFUNDS)
    assert (finding.data, finding.assumptions, finding.method) == ({"days": 45}, ("Calendar days.",), "model")
    assert finding.quotes == (Quote(text=REFUNDS, start=at, end=at + len(REFUNDS)),)


@pytest.mark.parametrize("reply", [Reply(status=429, retry_after=99), Reply("No", "refusal"), Reply("Late", delay=30)])
async def test_the_reader_stands_in_for_a_failing_model_before_the_deadline(library, model, claude, reply):
    await find(library)
    model.reset(in_order(reply))
    finding = await find(library, claude, seconds=2)
    assert (finding.answer, finding.method) == (REFUNDS, "extractive")
    assert "The model gave no result" in finding.detail


def marks(*answers, questions=(QUESTION, "how long does a refund take")):
    tasks = [Subtask(question=question, text="") for question in questions]
    fields = [{"answer": answer} if isinstance(answer, str) else {"data": answer} for answer in answers]
    findings = joined(tasks, {at: Finding(status="answered", method="model", **one) for at, one in enumerate(fields)})
    return [finding.conflicts_with for finding in findings], delegate_answer(tasks, findings).content


@pytest.mark.parametrize(
    "answers",
    [
        ("45 days", "30 days"),
        ("3 days", "3 weeks"),
        ("twenty days", "twenty-five days"),
        ("one hundred days", "one hundred and five days"),
        ("$2 million", "$2 billion"),
        ("two days", "two and a half days"),
        ("5 dollars", "5 euros"),
        ("$20", "€20"),
        ("It is refundable.", "It is not refundable."),
        ("State of Delaware", "State of New York"),
        ("2027-03-04", "2027-04-03"),
        ({"days": 45, "by": "card"}, {"days": 30, "by": "card"}),
    ],
)
def test_answers_that_disagree_are_both_kept_and_marked(answers):
    conflicts, shown = marks(*answers)
    assert conflicts == [(1,), (0,)]
    assert shown.count("CONFLICT") == 2


@pytest.mark.parametrize(
    "answers",
    [
        ("thirteen days", "13 days"),
        ("a twenty-five-day wait", "25 days"),
        ("$1.5 million", "1,500,000 dollars"),
        ("two and a half million", "2,500,000"),
        ("a hundred and twenty days", "120 days"),
        ("two dozen", "24"),
        ("$5k", "USD 5,000"),
        ("half a day", "0.5 days"),
        ("2½ days", "2.5 days"),
        ("ten per cent", "10%"),
        ("5-10 days", "five to ten days"),
        ({"days": 13}, {"days": "thirteen"}),
        ("30 days", "A refund takes thirty (30) days."),
        ("$1,000", "$1000.00"),
        ("Delaware", "The State of Delaware"),
    ],
)
def test_one_answer_in_two_wordings_is_no_conflict(answers):
    assert marks(*answers)[0] == [(), ()]


def test_answers_to_different_questions_never_conflict():
    assert marks("Ann", "May", questions=["Who signed it?", "When was it signed?"])[0] == [(), ()]
