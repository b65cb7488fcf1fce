from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fourfold.core.text.chunks import chunks, sentences
from fourfold.core.text.keywords import terms
from fourfold.core.text.scores import Bm25, fuse
from fourfold.core.text.tokens import count


@pytest.mark.parametrize(
    ("typed", "written"),
    [
        ("ord48213", "ORD-48213"),
        ("ＯＲＤ－４８２１３", "ORD-48213"),
        ("ORD\u201148213", "ord_48213"),
        ("error", "\x1b[31merror\x1b[0m"),
        ("cafe", "Café"),
        ("cafe\u0301", "café"),
        ("refunded", "the refunds"),
        ("get_user_details", "getUserDetails"),
    ],
)
def test_spellings_of_one_word_share_their_terms(typed, written):
    assert terms(typed) == terms(written) != []


@pytest.mark.parametrize(("word", "text"), [("退款", "我想申请退款谢谢"), ("パスワード", "新しいパスワードを設定する")])
def test_a_word_is_found_inside_unspaced_text(word, text):
    assert set() < set(terms(word)) <= set(terms(text))


def test_a_rare_term_outweighs_common_ones():
    notes = [terms(f"Order ORD-{number} shipped late") for number in range(48200, 48300)]
    assert Bm25(notes).scores(terms("was order ORD-48213 shipped late?")).argmax() == 13


def test_fusion_keeps_the_lead_of_a_match_that_stands_out():
    assert fuse((1, [0.50, 0.52, 0.51, 0.1, 0.1]), (1, [9, 1.1, 1, 0, 0])).argmax() == 0
    assert list(fuse((1, [3, 3]))) == [0, 0]


_PARTS = ["word ", "Stop. ", "\n", "\r\n\r\n", "# Head\n", "```\n", "订单。", "🙂", "x" * 90, "<|endoftext|>", ", "]


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.sampled_from(_PARTS), max_size=150).map("".join), st.integers(8, 80), st.booleans())
def test_chunks_cover_the_text_in_order_within_their_limit(text, limit, singly):
    found = (sentences if singly else chunks)(text, limit)
    assert "".join("".join(text[start:end].split()) for start, end, _ in found) == "".join(text.split())
    assert all(first.end <= second.start for first, second in pairwise(found))
    assert all(count(text[start:end]) <= limit + 3 for start, end, _ in found)


def test_chunks_follow_headings_but_not_comments_in_code():
    text = "# Cards\n## Fees\nNone.\n```\n# comment\n```\n## Limits\nLow.\n# Loans\nSome."
    assert [chunk.heading for chunk in chunks(text, 100)] == ["Cards > Fees", "Cards > Limits", "Loans"]


def test_sentences_survive_abbreviations_and_wrapped_lines():
    text = "Dr. Li paid $3.50 on\nMonday. It cleared. 已退款。谢谢。"
    assert [text[start:end] for start, end, _ in sentences(text)] == [
        "Dr. Li paid $3.50 on\nMonday.",
        "It cleared.",
        "已退款。",
        "谢谢。",
    ]
