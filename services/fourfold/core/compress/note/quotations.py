"""The model-free note: sentences quoted for their cues. The cues are English; values are found in any language."""

import re
from collections.abc import Iterable, Iterator
from functools import cache

from fourfold.core.compress.values import around, is_identifier, values_in
from fourfold.core.window.content import block_text, system_blocks
from fourfold.core.window.intake import is_spoken
from fourfold_schemas.handover import Line, NoteField
from fourfold_schemas.log import Prompt
from fourfold_schemas.window import Part

_WIDTH = 180
_SCANNED = 4000
"""Characters at each end of a long message. What lies between is pasted material, not something said."""


def _cue(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern.replace("'", "['’]?"), re.IGNORECASE)


_CODE = re.compile(r"```.*?(?:```|$)", re.DOTALL)
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!\b[A-Z][a-z]\.)(?<!\b[A-Za-z]\.)\s+|(?<=[。！？])|\n")
_RULE = _cue(
    r"(?:^|[,:;—–-] ?|\b(?:please|but|and|so|just|also|you do|you) )"
    r"(?:do not|don't|never|always|must|make sure|be sure|remember (?:to|that)|avoid|only ever|stop \w+ing)\b"
    r"(?! (?:worry|know|mind|forget to have|hesitate|get me|be (?:afraid|so)|you|i|we)\b)"
    r"|\b(?:must not|mustn't|from now on|under no circumstances|(?:do not|don't) want (?:you|it|to|the|my|any))\b"
    r"|\b(?:should not|shouldn't|is not to) be \w+ed\b|^important\b|不要|请勿|务必"
)
_WISH = _cue(
    r"\b(?:(?:i|we)(?: also| just| still)? (?:want|need|would like)|i'd like|(?:can|could) you|please|help me)\b"
)
_CORRECTION = _cue(
    r"\b(?:actually|correction|i meant?|i misspoke|i was wrong|my mistake|scratch that|typo|changed my mind|instead"
    r"|no longer|(?:is|was|the) (?:wrong|incorrect)|(?:has|have|i've) (?:changed|moved)"
    r"|(?:sorry|oops|wait|no), (?:it|my|the|that|make)"
    r"|should (?:be|have been))\b|(?:,|\d) not (?!just|only|sure|really|yet|much|to\b|at all)|更正|不对"
)
_FIRM = _cue(r"\b(?:correction|i meant|i misspoke|i was wrong|my mistake|scratch that|typo|changed my mind)\b|更正")
_CONTRAST = _cue(r", not \w|\binstead of\b|\brather than\b")
_PROMISE = _cue(
    r"\b(?:(?:i|we|you)(?: will|’ll|\x27ll| shall)|will (?:be|arrive|ship|call|contact|reach|get|send|email|refund)"
    r"|(?:i|we) (?:promise|guarantee|commit)|you (?:should|can expect to) (?:receive|see|get|hear))\b"
)
_DEADLINE = _cue(
    r"\b(?:(?:by|before|on|until|this|next) (?:the )?(?:\d|\w+day\b|tomorrow|tonight|noon|end of|next|week|month"
    r"|(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)\w* \d)"
    r"|(?:within|in) [\w -]{1,24}(?:minute|hour|day|week|month)s?\b|tomorrow|today|tonight)"
)
_OFFER, _TO_THEM = _cue(r"\b(?:need|happy|glad|help|assist|able)\b"), _cue(r"\byour?\b|\b(?:refund|order|promise)")
_UNSETTLED = _cue(
    r"\b(?:still (?:needs?|have to|waiting)|waiting (?:for|on)|not yet|haven't decided|to be decided|todo)\b"
)
_STATEMENT = _cue(r"\b(?:my|our|the) (?:new |correct |right |real )?((?:[a-z]+ ){1,3}?)(?:is|are|was|should be|:) ")
_ANOTHER = _cue(r"\b(?:also|other|another|second|next)\b")
_COURTESY = _cue(
    r"(?:(?:hi|hello|hey|there|thanks?|you|so|very|much|a lot|ok(?:ay)?|great|good|perfect|cool|nice|awesome"
    r"|sounds|got it|bye|goodbye|cheers|again|for (?:your|the) help"
    r"|i appreciate (?:it|that|your help)|that's|helpful|morning)\b\W*)+"
)
_WORDS = re.compile(r"\w+")


def system_text(prompt: Prompt) -> str:
    return "\n".join(map(block_text, system_blocks(prompt.system, prompt.preamble)))


def is_courtesy(text: str) -> bool:
    return len(text) < 80 and _COURTESY.fullmatch(text.strip()) is not None


def subject_of(text: str) -> tuple[str, str] | None:
    """For "my order number is 12345", what is described and what is said of it."""
    found = _STATEMENT.search(text)
    return (found[1].lower(), text[found.end() :]) if found and not _ANOTHER.search(text) else None


def quotations(parts: Iterable[Part], prompt: Prompt) -> Iterator[Line]:
    """The sentences of `parts` that are worth a line. The assistant's are left out if they recite the prompt."""
    parts, system = list(parts), cache(lambda: " ".join(_WORDS.findall(system_text(prompt).lower())))
    acting = {part.n for part in parts if part.is_call}
    for part in parts:
        if not part.is_text or part.ref is None or part.kind not in ("message", "excerpt"):
            continue
        text, spoken = block_text(part.block), is_spoken(part) or part.role == "system"
        text = text if len(text) <= 2 * _SCANNED else f"{text[:_SCANNED]}\n{text[-_SCANNED:]}"
        if text.startswith("<fourfold_") or not (spoken or _PROMISE.search(text) or _FIRM.search(text)):
            continue
        for sentence in _sentences(text):
            found = _from_person(sentence) if spoken else _from_assistant(sentence, part.n in acting)
            if found and (spoken or not _recites(sentence, system())):
                field, weight, at = found
                yield Line(field=field, n=part.n, text=around(sentence, at, _WIDTH), weight=weight)


def _sentences(text: str) -> Iterator[str]:
    """As people type them in a chat: one may start in lower case, or end at a line break."""
    return (sentence.strip(" \t\r-*") for sentence in _SENTENCE_END.split(_CODE.sub("\n", text)))


def goal_of(text: str, n: int) -> Line | None:
    """The fullest of the first sentences of an opening request, and by preference a wish."""
    said = [sentence for sentence in _sentences(text[:_SCANNED]) if not is_courtesy(sentence) and " " in sentence]
    wish = max(said[:4], key=lambda words: min(len(words), 120) + 30 * bool(_WISH.search(words)), default=None)
    return Line(field="Goal", n=n, text=around(wish, 0, 120)) if wish else None


def _from_person(sentence: str) -> tuple[NoteField, int, int] | None:
    values = values_in(sentence)
    exact = next(filter(is_identifier, values), None)
    rule = _RULE.search(sentence)
    if cue := _CORRECTION.search(sentence):
        changes = values or _CONTRAST.search(sentence) or subject_of(sentence) or rule
        if changes or _FIRM.search(sentence) or cue.start() == 0:
            sure = _FIRM.search(sentence) or exact or rule or (changes and cue.start() < 10)
            return "Corrections", 3 if sure else 2 if changes else 1, cue.start()
    if rule and not sentence.endswith("?"):
        return "Goal", 3, rule.start() + _WIDTH // 3
    if values:
        return "Facts", 3 if exact else 2, sentence.find(exact or values[0])
    if cue := _UNSETTLED.search(sentence):
        return "Open", 1, cue.start()
    if cue := _WISH.search(sentence):
        return "Goal", 1, cue.start() + _WIDTH // 3
    stated = _STATEMENT.search(sentence)
    return ("Facts", 1, stated.start()) if stated and stated[0].lower().startswith(("my", "our")) else None


def _from_assistant(sentence: str, acting: bool) -> tuple[NoteField, int, int] | None:
    """What an agent says it will do just before a tool call is narration, unless it names a time."""
    if (cue := _FIRM.search(sentence)) and not acting and values_in(sentence):
        return "Corrections", 2, cue.start()
    if not (cue := _PROMISE.search(sentence)) or sentence.endswith(("?", ":")):
        return None
    if _DEADLINE.search(sentence):
        return "Commitments", 3, cue.start() + _WIDTH // 4
    if acting or _OFFER.search(sentence) or not _TO_THEM.search(sentence):
        return None
    return "Commitments", 2 if values_in(sentence) else 1, cue.start() + _WIDTH // 4


def _recites(sentence: str, system: str) -> bool:
    words = _WORDS.findall(sentence.lower())
    triples = [" ".join(words[at : at + 3]) for at in range(len(words) - 2)]
    return bool(triples) and 3 * sum(triple in system for triple in triples) > 2 * len(triples)
