import asyncio
import json
import threading
import zlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fourfold.core.isolate.reader.document import PreparedText
from fourfold.core.isolate.reader.reading import read
from fourfold.core.ports import Thresholds
from fourfold.core.text.tokens import count
from fourfold.workers.isolator.library import Library
from tests.isolator.materials import FAILURE, REFUNDS, RETRY, handbook, log, module, order, orders
from tests.support.models import shared_embedder


def document(text):
    return PreparedText(text, shared_embedder())


class Counting:
    """Vectors without meaning, and a record of what was embedded."""

    thresholds = Thresholds()

    def __init__(self):
        self.texts = []

    def query(self, text):
        return self.embed([text])[0]

    def embed(self, texts):
        self.texts += texts
        return np.array([[zlib.crc32(text.encode()) % 7 / 7, 0.5] for text in texts], dtype=np.float32)


def test_an_answer_in_other_words_is_found():
    reading = read(document(handbook()), "How long does a refund take?", 120)
    assert reading.best == REFUNDS
    assert reading.matched


def test_a_question_about_something_else_does_not_match():
    assert not read(document(handbook()), "Who composed the Goldberg Variations?", 120).matched


def test_the_brief_picks_the_answer_that_fits_the_person():
    plans = ["Basic members may return goods for 14 days.", "Platinum members may return goods for 90 days."]
    text = document(handbook(fact="\n\n".join(plans)))
    for brief, wanted in zip(["I am on Basic.", "I am on Platinum."], plans, strict=True):
        assert read(text, "For how many days may I return goods?", 100, brief).best == wanted


@pytest.fixture(scope="module")
def long_log():
    return document(log(40_000))


@pytest.mark.parametrize("question", ["", "Why did it stop working?", "Is the disk full?"])
def test_the_one_failure_in_a_long_log_is_shown_with_its_line(long_log, question):
    (found,) = [excerpt for excerpt in read(long_log, question, 120).excerpts if FAILURE in excerpt.text]
    assert long_log.text.splitlines()[found.line - 1] == found.text.splitlines()[0]


def test_an_identifier_is_found_in_a_long_log(long_log):
    assert "request=r031337" in read(long_log, "How long did r031337 take?", 300).best


@pytest.mark.parametrize("records", [100, 20_000])
def test_a_record_of_one_line_json_comes_whole(records):
    wanted = order(records * 2 // 3)
    assert json.dumps(wanted) in read(document(orders(records)), f"Total of {wanted['id']}?", 200).text


def test_code_keeps_its_indentation_and_its_function():
    assert RETRY in read(document(module()), "How long do we back off between attempts?", 150).text


def test_a_short_paragraph_comes_whole_and_under_its_heading():
    paragraph = f"Ask at the desk. {REFUNDS} Bring the slip."
    text = f"# Staff\n\n{handbook(fact='')}\n\n# Europe\n\n{handbook(fact=chr(10) * 2 + paragraph)}"
    shown = read(document(text), "How long does a refund take?", 60).text
    assert paragraph in shown
    assert "under Europe]" in shown


def test_two_questions_get_both_answers_and_the_allowance_is_not_padded():
    shipping = "Shipping to Norway costs 12 euros."
    text = document(f"{handbook()}\n\n{handbook(20, shipping, seed=3)}")
    shown = read(text, "How long does a refund take? And what does shipping to Norway cost?", 2500).text
    assert REFUNDS in shown
    assert shipping in shown
    assert count(read(text, "What does shipping to Norway cost?", 2500).text) < 500


def test_chinese_is_read():
    text = "仓库每天早上清点货架。" * 200 + "退款会在四十五天内到账。" + "食堂中午供应米饭。" * 200
    assert "退款会在四十五天内到账" in read(document(text), "退款多久到账？", 80).text


def test_a_long_text_has_only_a_shortlist_embedded():
    embed = Counting()
    text = " ".join(f"Crate {n} holds spare parts." for n in range(60_000)) + " " + REFUNDS + " Nothing else." * 900
    assert REFUNDS in read(PreparedText(text, embed), "When is money for a parcel returned?", 200).text
    assert sum(map(len, embed.texts)) < len(text) / 10


PIECES = [
    "Word ",
    "other. ",
    "\n",
    "\r\n\r\n",
    "  ",
    "x=f(1);",
    '{"a":[1,2]},',
    "汉字。",
    "🙂",
    "<|endoftext|>",
    "# H\n",
    '"',
]


@settings(derandomize=True, max_examples=120, deadline=None)
@given(
    st.lists(st.tuples(st.sampled_from(PIECES), st.sampled_from([1, 2, 150])), max_size=12),
    st.sampled_from(["", "other word?", "?", "汉字"]),
    st.integers(0, 300),
)
def test_excerpts_are_verbatim_in_order_and_within_the_allowance(runs, question, allowance):
    text = "".join(piece * times for piece, times in runs)
    reading = read(PreparedText(text, Counting()), question, allowance)
    assert count(reading.text) <= allowance
    assert all(excerpt.text == text[excerpt.start : excerpt.end] for excerpt in reading.excerpts)
    edges = [edge for excerpt in reading.excerpts for edge in (excerpt.start, excerpt.end)]
    assert edges == sorted(edges)
    assert reading.excerpts or allowance < 25 or not text.strip()


async def test_a_document_is_embedded_once_for_each_tenant_until_it_is_forgotten():
    embed, text = Counting(), handbook()
    library = Library(lambda: embed)
    await asyncio.gather(*(library.read("acme", text, f"Question {n}?", 100) for n in range(5)))
    assert embed.texts.count(REFUNDS) == 1
    await library.read("other", text, "Refunds?", 100)
    library.forget("acme")
    await library.read("other", text, "Refunds?", 100)
    assert embed.texts.count(REFUNDS) == 2
    await library.read("acme", text, "Refunds?", 100)
    assert embed.texts.count(REFUNDS) == 3
    library.close()


async def test_long_reads_do_not_hold_up_a_short_one():
    release = threading.Event()

    class Stalling(Counting):
        def embed(self, texts):
            if any("INFO" in text for text in texts):
                release.wait(60)
            return super().embed(texts)

    library = Library(Stalling)
    long = [asyncio.create_task(library.read("acme", log(600 + n), "Why?", 100)) for n in range(4)]
    await asyncio.sleep(0.05)
    assert (await library.read("acme", handbook(), "Refunds?", 100)).excerpts
    assert not any(task.done() for task in long)
    release.set()
    await asyncio.gather(*long)
    library.close()
