import pytest

from fourfold.core.window.speakers import own_words, spans

LOG = "A line of a long log.\n" * 50_000


@pytest.mark.parametrize(
    "frame",
    [
        "Why does this fail?\n\n{}\n\nIt began today.",
        "Why does this fail?\n```\n{}```",
        "```\n{}```\nWhy does this fail?",
        "<system-reminder>Be brief.</system-reminder>\nLook:\n\n{}\n\nWhy?\n<system-reminder>Noon.</system-reminder>",
    ],
)
def test_the_voices_of_a_huge_text_are_told_from_its_ends(frame):
    assert own_words(frame.format(LOG)) == own_words(frame.format(LOG[:22_000]))
    assert any(span.voice == "pasted" and LOG.strip() in span.text for span in spans(frame.format(LOG)))
