"""What a message's wording tells of its part in a conversation. The index stores it: a change needs a new format."""

import re
from typing import Literal

from fourfold.core.text.keywords import terms

Cue = Literal[
    "amends",  # it takes back or corrects something that was just said
    "changes",  # it may replace something that was said long before
    "only_tells",  # someone speaks of themselves and asks for nothing to be done; never certain in another language
    "setback",  # a reply says that something did not work out
    "invites",  # a reply asks for a detail or for approval, so the matter is still open
    "address",
    "phone",
    "email",
]


def _cue(words: str, unspaced: str = "") -> re.Pattern[str]:
    """Alternatives are parted by commas."""
    spaced = "|".join(" ".join(one.split()) for one in words.split(",")).replace("'", "['’]?")
    return re.compile("|".join([rf"\b(?:{spaced})\b", *unspaced.split()]), re.IGNORECASE)


_AMENDS = _cue(
    r"""o+ps, whoops, typo, mistyped, misspoke, misspel\w+, correction, actually, (?:I|that) meant?,
    my (?:bad|mistake), (?:scratch|strike|ignore|disregard|cancel|undo|forget) (?:that|it|what|the last|my last),
    never ?mind, second thoughts?, changed? my mind, make (?:that|it), instead, rather, wrong, incorrect,
    (?:should|meant to) (?:be|say|read|have been), not (?:right|correct|true), hang on, hold (?:on|off),
    just kidding, tippfehler, vertippt, korrektur, meinte, falsch, doch nicht, eigentlich, stattdessen, perd[oó]n,
    quise decir, equivoqu\w+, en realidad, mejor, pardon, en fait, tromp[ée]e?, plut[oô]t, voulais dire, scusa,
    anzi, sbagliato, desculp\w+, na verdade, errad[oa], bedoel\w*, ой, опечатка, ошиб\w+, вернее, точнее""",
    r"^\W*(?:no|nope|wait|sorry|nein|non|não|нет)\b ^\*\w \w\*$ 错了 不对 更正 改成 算了 間違 訂正 やっぱり 잘못 아니",
)
_CHANGES = _cue(
    r"""now, nowadays, these days, no longer, any ?more, new, mov(?:ed|ing), relocat\w+, chang\w+, switch\w+,
    swapped, updat\w+, upgraded, replac\w+, renamed, quit, left, resigned, retired, fired, laid off, promoted,
    stopped, start(?:ed|ing), joined, gave up, given up, (?:came|come|taken|took \w+|called|weaned \w+) off,
    cancel\w+, postponed, resched\w+, pushed, brought forward, delayed, sold, lost, closed, ended, expired,
    broke up, split up, divorc\w+, separated, died, passed away, again, back (?:to|on|in), turns out, turned out,
    after all, (?:up|down) to, increased, raised, doubled, lowered, reduced, outgr\w+, fell through, jetzt,
    neue\w?, nicht mehr, umgezogen, geändert, verschoben, gekündigt, abgesagt, ahora, nuev[oa], ya no, mud\w+,
    cambi\w+, maintenant, désormais, nouve\w+, déménagé, adesso, nuov[oa], agora, nov[oa], nieuwe?, verhuisd,
    теперь, нов\w+, больше не, переехал\w*, сменил\w*""",
    "现在 新 搬 换 改 不再 取消 引っ越 変更 変わ 辞め 이제 이사 바뀌",
)
_SETBACK = _cue(
    r"""sorry, unfortunately, afraid, apolog\w+, fail\w*, errors?, denied, declined, refused, rejected, unable,
    cannot, can't, couldn't, won't, wasn't, didn't, not (?:be|been|possible|able|allowed|eligible|available),
    unavailable, already, no longer, too late, sold out, out of stock, however, instead, leider, lamentablemente,
    lo siento, malheureusement, désolée?, purtroppo, infelizmente, helaas, к сожалению""",
    "抱歉 无法 失败 申し訳 できません 죄송",
)
_REQUEST = _cue(
    r"""(?:please|(?:can|could|would|will) you)(?! (?:please )?(?:suggest|recommend|give|tell|help|explain|provide)),
    (?:I|we) (?:want|need|would like) (?:you|an?|the|my), (?:I|we)'d like, go ahead, confirm\w*, cancel\w*,
    refund\w*,
    (?:to|and|then) (?:book|order|send|pay|transfer|schedule|delete|change|return|exchange|update|close|reset|move)"""
)
_TELLS = _cue("I, my, we, our, me")
_COMMAND = re.compile(
    r"(?:^|[.!] )[A-Za-z]+ (?:me|my|us|our|it|the|an?|this|that|all)\b(?<![Ii]s the)(?<!as an)(?<!as a)"
)
_INVITES = re.compile(r"[?？]|\bplease (?:provide|confirm|tell|let me know|reply|share|send)\b", re.IGNORECASE)
_CLOSES = _cue("anything else, something else, further (?:help|assistance|questions), other questions")
_NAME = re.compile(
    r"(?<=[\w,;] )(?!I\b)[A-Z][\w'’-]+(?: [A-Z][\w'’-]+){0,4}|(?<![\w-])(?=[\w-]{0,30}\d)[A-Za-z][\w-]{4,40}"
)
_OWNED = re.compile(r"\b(?:my|our) ((?:[^\W\d][\w-]*(?:['’]s)? ?){1,3})", re.IGNORECASE)
VALUES: dict[Cue, re.Pattern[str]] = {
    "address": re.compile(
        r"\b\d{1,5}\w? (?:\w+ ){1,3}(?:st|street|rd|road|ave|avenue|lane|drive|way|close|blvd)\b", re.I
    ),
    "phone": re.compile(r"(?<![\w-])(?!\d{4}-\d\d-)[+(]?\d(?:[ ()-]{0,2}\d){8,13}\b"),
    "email": re.compile(r"\w@[\w-]{1,64}\.\w"),
}
"""A person has one of each at a time, so a later one may replace an earlier one without a word of change."""


def cues_in(text: str, voice: str) -> list[Cue]:
    """Read once, as a message is indexed."""
    found: dict[Cue, object] = {}
    if voice == "user":
        found["amends"] = _AMENDS.search(text[:300])
        found["changes"] = found["amends"] or _CHANGES.search(text)
        found["only_tells"] = _TELLS.search(text) and not (_REQUEST.search(text) or _COMMAND.search(text))
        found |= {kind: pattern.search(text) for kind, pattern in VALUES.items()}
    elif voice == "assistant":
        found["setback"] = is_setback(text[:200])
        found["invites"] = _INVITES.search(text[-400:]) and not _CLOSES.search(text[-150:])
    return [cue for cue, holds in found.items() if holds]


def is_setback(text: str) -> bool:
    return _SETBACK.search(text) is not None


def names_in(text: str) -> list[str]:
    """Capitalised words inside a sentence, and identifiers."""
    return list(dict.fromkeys(_NAME.findall(text)))


def owned_in(text: str) -> set[tuple[str, ...]]:
    """The terms of each thing that the speaker calls theirs, as in "my phone number"."""
    found = set()
    for phrase in _OWNED.findall(text):
        words = [terms(word) for word in phrase.split()]
        found.add(tuple(term for word in words[: words.index([]) if [] in words else None] for term in word))
    return found - {()}
