from datetime import UTC, date, datetime, timedelta

import pytest

from fourfold.adapters.index.qdrant_edge import EdgeIndex
from fourfold.adapters.models.embedder import TextEmbedder
from fourfold.adapters.models.local import LocalEncoder
from fourfold.adapters.models.model_files import ModelUnavailable, model_file
from fourfold.adapters.models.reranker import CrossEncoder
from fourfold.core.ports import Where
from fourfold.core.select import message_points, passages
from fourfold.core.select.labels import key
from fourfold.core.select.periods import period_in
from fourfold.core.select.pieces import embedded
from fourfold.core.select.query import EarlierWords, Query, query_for
from fourfold.core.select.retrieval import Retriever
from fourfold.core.select.tools import Registry, narrow
from fourfold_schemas.documents import Document
from tests.selector.samples import GUIDES, TOOLS
from tests.support.models import shared_embedder

SHELF = key("shelf")
WHERE = Where("shelf", (SHELF,))
START = datetime(2026, 3, 2, 9, tzinfo=UTC)
TODAY = date(2026, 4, 15)


@pytest.fixture
def retriever(tmp_path):
    index = EdgeIndex(tmp_path, "fourfold-test", shared_embedder().dimensions)
    yield Retriever(index, shared_embedder())
    index.close()


def say(retriever, texts, voice="user", gap=timedelta(minutes=1)):
    before = None
    for position, text in enumerate(texts):
        pieces = list(
            message_points.pieces(
                SHELF, message_points.MessageText(position, voice, "", START + position * gap, text), before
            )
        )
        before = pieces[0].payload
        retriever.index.upsert(embedded(pieces, SHELF, SHELF, SHELF, 40, retriever.embedder))


def shelve(retriever):
    for name, text in GUIDES.items():
        pieces = passages.pieces(key(name), Document(id=name, text=text), name, 1)
        retriever.index.upsert(embedded(pieces, SHELF, SHELF, key(name), 130, retriever.embedder))


def recalled(retriever, question):
    return retriever.history(WHERE, query_for(question), TODAY, 5)


def test_one_order_number_is_found_among_thousands_of_similar_notes(retriever):
    say(retriever, [f"Order ORD-{number} was shipped late" for number in range(47000, 49000)])
    for number in (47001, 48213, 48990):
        best = recalled(retriever, f"What happened to order ord-{number}?")[0]
        assert str(number) in best.payload["text"]
        assert best.strong


def test_an_answer_comes_with_the_question_that_matched(retriever):
    chatter = [f"The weather report for day {number} mentions light rain" for number in range(30)]
    say(retriever, [*chatter, "What is your dog called?", "Biscuit, after my gran's baking", *chatter])
    assert any("Biscuit" in hit.payload["text"] for hit in recalled(retriever, "What is my dog called?")[:2])


def test_a_day_finds_what_was_said_on_it(retriever):
    say(retriever, ["I planted beans", "I fixed the fence", "I sold the goat", "I read a book"], gap=timedelta(days=10))
    assert recalled(retriever, "What did I do on March 22?")[0].payload["text"] == "I sold the goat"


def test_the_far_end_of_a_huge_tool_result_is_found_by_keyword(retriever):
    say(retriever, ["status ok, " * 9000 + "parcel ZX-99120 is held at customs"], voice="tool")
    assert "ZX-99120" in recalled(retriever, "where is ZX-99120")[0].payload["text"]


@pytest.mark.parametrize(
    ("question", "document"),
    [("someone took my wallet with my visa in it", "cards"), ("退款要多久", "退款"), ("営業時間は？", "営業")],
)
def test_passages_are_found_by_meaning_and_inside_unspaced_text(retriever, question, document):
    shelve(retriever)
    assert retriever.passages(WHERE, Query(question), 4)[0].payload["document"] == document


def test_an_unrelated_question_has_no_strong_passage(retriever):
    shelve(retriever)
    assert not any(found.strong for found in retriever.passages(WHERE, Query("How many days do bees live?"), 4))
    assert retriever.passages(WHERE, Query("What does a wire cost?"), 4)[0].strong


def test_the_cross_encoder_agrees_with_its_model_card_and_reranks(retriever):
    model = CrossEncoder("cross-encoder/ms-marco-MiniLM-L6-v2")
    texts = [
        "Berlin had a population of 3,520,031 registered inhabitants in an area of 891.82 square kilometers.",
        "Berlin is well known for its museums.",
    ]
    assert list(model.scores("How many people live in Berlin?", texts)) == pytest.approx([8.607, -4.320], abs=0.02)
    shelve(retriever)
    careful = Retriever(retriever.index, retriever.embedder, model.scores)
    assert careful.passages(WHERE, Query("fee for sending money abroad"), 1)[0].payload["document"] == "wires"


def test_a_model_loads_from_a_folder_and_an_empty_one_is_named(tmp_path):
    with pytest.raises(ModelUnavailable, match=r"model\.onnx"):
        LocalEncoder(str(tmp_path))
    folder = model_file("Xenova/all-MiniLM-L6-v2", "tokenizer.json").parent
    assert TextEmbedder(LocalEncoder(str(folder))).fingerprint == shared_embedder().fingerprint


@pytest.mark.parametrize("text", ["thanks!", "Ok, thank you so much", "Hi there", "👍", "谢谢", "That's all, bye"])
def test_courtesies_ask_for_nothing(text):
    assert query_for(text, [EarlierWords("Shall I freeze the card?", False)]) is None


@pytest.mark.parametrize("text", ["yes, do that", "Do it", "Yes please, thanks", "why?", "How much does that cost?"])
def test_a_follow_up_draws_on_the_turns_before(text):
    query = query_for(text, [EarlierWords("I lost my card", True), EarlierWords("Shall I send a replacement?", False)])
    assert "replacement" in query.text + query.context


def test_a_full_question_stands_alone():
    assert query_for("What interest does savings pay?", [EarlierWords("I lost my card", True)]).context == ""


@pytest.mark.parametrize(
    ("text", "first", "last"),
    [
        ("on 8 May, 2023", "2023-05-08", "2023-05-08"),
        ("in December", "2025-12-01", "2025-12-31"),
        ("last Wednesday", "2026-04-08", "2026-04-08"),
        ("yesterday", "2026-04-14", "2026-04-14"),
        ("two weeks ago", "2026-03-29", "2026-04-04"),
    ],
)
def test_a_question_can_name_its_days(text, first, last):
    assert tuple(map(str, period_in(text, TODAY))) == (first, last)


@pytest.mark.parametrize("text", ["May I ask?", "it may rain", "February 30", "2026-13-45"])
def test_other_words_name_no_days(text):
    assert period_in(text, TODAY) is None


@pytest.fixture(scope="module")
def registry():
    return Registry(TOOLS, shared_embedder())


def test_the_tool_set_changes_only_when_the_intent_does(registry):
    def offer(text, offered, in_use=()):
        return narrow(registry.rank(Query(text)), offered, in_use, 3)

    first = offer("I need a flight to Oslo", [])
    assert "book_flight" in first
    assert offer("Make it an aisle seat on the plane", first) == offer("My name is Ann Lee", first) == first
    changed = offer("How do I cook risotto?", first, in_use=["book_flight"])
    assert len(changed) == 3
    assert {"find_recipe", "book_flight"} <= set(changed)
    assert "getWeather" in offer("Will it rain in Oslo?", changed, in_use=changed)
