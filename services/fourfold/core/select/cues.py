"""What a message's wording tells of its part in a conversation. The index stores it: a change needs a new format."""

import re
from collections.abc import Iterable
from typing import Literal

from fourfold.core.text.keywords import terms

Cue = Literal[
    "amends",  # it takes back or corrects something that was just said
    "changes",  # it may replace something that was said long before
    "only_tells",  # it asks for nothing to be done, which is never certain in another language
    "setback",  # a reply says that something did not work out
    "invites",  # a reply asks for a detail or for approval, so the matter is still open
    "address",
    "phone",
    "email",
    "home",
    "job",
    "work",
    "diet",
    "partner",
    "medicine",
    "car",
    "record",
    "sum",
    "day",
]


def _cue(words: str, unspaced: str = "") -> re.Pattern[str]:
    """Alternatives are parted by commas."""
    spaced = "|".join(" ".join(one.split()) for one in words.split(",")).replace("'", "['’]?")
    return re.compile("|".join([rf"\b(?:{spaced})\b", *unspaced.split()]), re.IGNORECASE)


_AMENDS = _cue(
    r"""o+ps, whoops, ups, uy, spel(?:t|led),
     typo, mistyped, misspoke, misspel\w+, correction, actually, (?:I|that) meant?,
    my (?:bad|mistake), (?:scratch|strike|ignore|disregard|cancel|undo|forget) (?:that|it|what|the last|my last),
    never ?mind, second thoughts?, changed? my mind, make (?:that|it), instead, rather, wrong, incorrect,
    (?:should|meant to) (?:be|say|read|have been), not (?:right|correct|true), hang on, hold (?:on|off),
    just kidding, tippfehler, vertippt, korrektur, meinte, falsch, doch nicht, eigentlich, stattdessen, perd[oó]n,
    quise decir, equivoqu\w+, en realidad, mejor, pardon, en fait, tromp[ée]e?, plut[oô]t, voulais dire, scusa,
    anzi, sbagliato, desculp\w+, na verdade, errad[oa], bedoel\w*, ой, опечатка, ошиб\w+, вернее, точнее""",
    r"^\W*(?:no|nope|wait|sorry|nein|non|não|нет)\b ^\*\w \w\*$ 错了 不对 更正 改成 算了 間違 訂正 やっぱり 잘못 아니",
)
_CHANGES = _cue(
    r"""now, nowadays, these days, no longer, any ?more, new, mov(?:ed|ing), relocat\w+, migrat\w+, chang\w+,
    switch\w+, swapped, updat\w+, upgraded, replac\w+, renamed, quit, left, resigned, retired, fired, laid off,
    promoted, stopped, start(?:ed|ing), joined, gave up, given up,
    (?:came|come|taken|took \w+|called|weaned \w+) off, cancel\w+, postponed, resched\w+, pushed, brought forward,
    delayed, sold, lost, closed, ended, expired, broke up, split up, divorc\w+, separated, died, passed away,
    again, back (?:to|on|in), turns out, turned out, after all, (?:up|down) to, increased, raised, doubled,
    lowered, reduced, outgr\w+, fell through, handed in, from (?:now|today|next \w+), jetzt, neue\w?, nicht mehr,
    umgezogen, geändert, verschoben, gekündigt, abgesagt, ahora, nuev[oa], ya no, mud\w+, cambi\w+, maintenant,
    désormais, nouve\w+, déménagé, adesso, nuov[oa], agora, nov[oa], nieuwe?, verhuisd, теперь, нов\w+, больше не,
    переехал\w*, сменил\w*""",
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
_ENGLISH = _cue("I, my, we, our, you, your, the, it, that, this, and")
_SHORTEST_STATEMENT = 20
"""Characters. "Do it" and "that one" approve of something."""
_COMMAND = re.compile(
    r"(?:^|[.!] )(?!(?:glad|love|hope|what|how|thanks?|such|wow|yeah|is|was|are|did|do|does|and|but|so|in|on|for"
    r"|with|at|by|as|all|just|even|\w+(?:ing|ed|ly))\b)[a-z]+ (?:me|my|us|our|it|the|an?|this|that|all)\b",
    re.IGNORECASE,
)
_INVITES = re.compile(r"[?？]|\bplease (?:provide|confirm|tell|let me know|reply|share|send)\b", re.IGNORECASE)
_CLOSES = _cue("anything else, something else, further (?:help|assistance|questions), other questions")
_NAME = re.compile(
    r"(?<=[\w,;] )(?!I\b)[A-Z][\w'’-]+(?: [A-Z][\w'’-]+){0,4}|(?<![\w-])(?=[\w-]{0,30}\d)[A-Za-z][\w-]{4,40}"
)
_OWNED = re.compile(
    r"\b(?:my|our) ((?:[^\W\d][\w-]*(?:['’]s)? ?){1,3})"
    r"|\b(?:mein\w{0,2}|mi|mon|ma|mi[oa]|meu|minha|mijn|мо\w\w?) (\w+)",
    re.IGNORECASE,
)
_OTHER_MATTER = re.compile(r"^\W*(?:my|I)\b|[?？]", re.IGNORECASE)
_LONGEST_FIX = 60
VALUES: dict[Cue, re.Pattern[str]] = {
    "address": re.compile(r"\b\d{1,5}\w? (?:\w+ ){1,3}(?:st|street|rd|road|ave|avenue|lane|drive|close|blvd)\b", re.I),
    "phone": re.compile(r"(?<![\w-])(?!\d{4}-\d\d-)[+(]?\d(?:[ ()-]{0,2}\d){8,13}\b"),
    "email": re.compile(r"\w@[\w-]{1,64}\.\w"),
}
"""A person has one of each at a time, so a later one may replace an earlier one without a word of change."""
_JOB = r"""work(?:ing)? (?:at|as|for), (?:my|new|a) job, employer, my notice, resigned, laid off, redundant, retired,
    hired, promoted, unemployed, freelanc\w+"""
CIRCUMSTANCES: dict[Cue, re.Pattern[str]] = {
    "home": _cue(
        r"(?:live|living|based) (?:in|at|on), mov(?:ed|ing) (?:house|home|to|in|out), relocat\w+, my \w* ?address"
    ),
    "job": _cue(_JOB),
    "work": _cue(f"{_JOB}, my (?:boss|manager), report to"),
    "diet": _cue(r"vegetarian, vegan, pescatarian, keto, gluten, dairy, eat(?:ing)? (?:meat|fish|chicken|eggs), diet"),
    "partner": _cue(
        r"(?:boy|girl)friend, wife, husband, fianc[eé]e?, my partner, (?:broke|split) up, divorc\w+, separated, single"
    ),
    "medicine": _cue(r"\d+ ?mg, medications?, meds, prescri\w+, dose, dosage, tablets, pills"),
    "car": _cue("I drive, (?:my|our|the|new) car"),
    "record": _cue("personal (?:best|record), PB, best time, high score"),
}
"""Each is told of in words that have little in common, as "I am vegan" and "I eat eggs now" are."""
FIGURES: dict[Cue, re.Pattern[str]] = {
    "sum": re.compile(r"[$£€¥]\d|\d ?(?:k|euros?|dollars|pounds)\b"),
    "day": re.compile(
        r"\b(?:(?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)days?|January|February|March|April|May|June|July|August"
        r"|September|October|November|December|the \d\d?(?:st|nd|rd|th))\b"
    ),
}
"""A change of plan names the same kind of figure as the plan did."""
_ASKED: dict[Cue, re.Pattern[str]] = {
    "home": _cue(
        r"(?:my|our) (?:(?:home|new|current|delivery|shipping) )?(?:address|place|home), where (?:do )?I live"
    ),
    "phone": _cue("my (?:phone number|mobile(?! app| data| plan)|cell|number), (?:text|call|ring) me"),
    "email": _cue("(?:to|is|'s) my e-?mail, my e-?mail address, e-?mail me"),
    "job": _cue("my (?:current )?(?:job|employer|occupation), where (?:do )?I work, I do for (?:work|a living)"),
    "medicine": _cue(r"my (?:medications?|meds|prescriptions?), (?:medications?|medicines?|meds) (?:am|do) I"),
}


def kinds_asked(text: str) -> set[Cue]:
    """What of their own the speaker refers to. "My place" shares no word with "12 Oak Street"."""
    return {kind for kind, pattern in _ASKED.items() if pattern.search(text)}


def cue_terms(cues: Iterable[Cue]) -> list[str]:
    """Keywords that no text can hold."""
    return [f"cue {cue}" for cue in cues if cue in _ASKED]


def only_tells(text: str) -> bool:
    return (
        len(text) >= _SHORTEST_STATEMENT
        and bool(_ENGLISH.search(text))
        and not (_REQUEST.search(text) or _COMMAND.search(text))
    )


def cues_in(text: str, voice: str) -> list[Cue]:
    """Read once, as a message is indexed."""
    found: dict[Cue, object] = {}
    if voice == "user":
        found["amends"] = _AMENDS.search(text[:300])
        found["changes"] = found["amends"] or _CHANGES.search(text)
        found["only_tells"] = only_tells(text)
        found |= {kind: pattern.search(text) for kind, pattern in (VALUES | CIRCUMSTANCES | FIGURES).items()}
        found["home"] = found["home"] or found["address"]
    elif voice == "assistant":
        found["setback"] = is_setback(text[:200])
        found["invites"] = _INVITES.search(text[-400:]) and not _CLOSES.search(text[-150:])
    return [cue for cue, holds in found.items() if holds]


def refigures(text: str, before: str) -> bool:
    """A few words with a figure, straight after another figure, in any language: "4pm, not 3"."""
    short = len(text) <= _LONGEST_FIX and not _OTHER_MATTER.search(text)
    return short and all(any(map(str.isdigit, one)) for one in (text, before))


def is_setback(text: str) -> bool:
    return _SETBACK.search(text) is not None


def names_in(text: str) -> list[str]:
    """Capitalised words inside a sentence, and identifiers."""
    return list(dict.fromkeys(_NAME.findall(text)))


def owned_in(text: str) -> set[tuple[str, ...]]:
    """The terms of each thing that the speaker calls theirs, as in "my phone number"."""
    found = set()
    for phrase in map("".join, _OWNED.findall(text)):
        words = [terms(word) for word in phrase.split()]
        found.add(tuple(term for word in words[: words.index([]) if [] in words else None] for term in word))
    return found - {()}
