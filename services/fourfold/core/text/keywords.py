"""Text as keyword terms. Stored indexes depend on these rules: a change needs a new index format version."""

import re
import unicodedata
import zlib
from functools import cache

import Stemmer

from fourfold.core.text.memo import for_short_texts

STOP_WORDS = frozenset(
    """a about above after again all also am an and any are aren as at be because been before being below between both
    but by can could couldn d did didn do does doesn doing don down during each few for from further had hadn has hasn
    have haven having he her here hers herself him himself his how i if in into is isn it its itself just ll m me more
    most my myself no nor not of off on once only or other our ours ourselves out over own re s same she should
    shouldn so some such t than that the their theirs them themselves then there these they this those through to too
    under until up ve very was wasn we were weren what when where which while who whom whose why will with would
    wouldn you your yours yourself yourselves""".split()
)

_HAN = "\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003134f"
_UNSPACED = f"{_HAN}\u3041-\u30fa\u30fc-\u30ff\uac00-\ud7af\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"
_LETTER = rf"(?:[^\W{_UNSPACED}]|[\u0591-\u05c7\u064b-\u065f\u0900-\u0963\u0966-\u0dff])"  # \w omits vowel signs.
_TOKEN = re.compile(rf"([{_UNSPACED}]+)|({_LETTER}{{1,64}}(?:[-./@:]{_LETTER}{{1,64}}){{0,8}})")
_IS_HAN = re.compile(f"[{_HAN}]")
_ACCENTS_AND_INVISIBLES = re.compile("[\u0300-\u036f\u00ad\u200b-\u200d\u2060\ufeff]")
_COLOUR_CODE = re.compile(r"\x1b\[[\d;]{0,32}m")
_HYPHENS = re.compile("[\u2010-\u2013\u2212]")
_JOINT = re.compile(r"[-./@:_]+|(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})|(?<=\d)(?=\D)|(?<=\D)(?=\d)")
_IDENTIFIER = re.compile(r"[\d_@./]|[a-z][A-Z]")


@cache
def _stemmer() -> Stemmer.Stemmer:
    return Stemmer.Stemmer("english", 0)


def plain(text: str) -> str:
    """The same words however they were typed: full-width or not, with or without accents."""
    if text.isascii():
        return text
    bare = _ACCENTS_AND_INVISIBLES.sub("", unicodedata.normalize("NFKD", text))
    return unicodedata.normalize("NFC", _HYPHENS.sub("-", bare))


@for_short_texts(20_000)
def _word_terms(word: str) -> tuple[str, ...]:
    parts = [part.casefold() for part in _JOINT.split(word) if part]
    stems: list[str] = _stemmer().stemWords([part for part in parts if part not in STOP_WORDS])
    if len(parts) > 1 and _IDENTIFIER.search(word):
        stems.append(_stemmer().stemWord("".join(parts)))  # ORD-48213, ord48213 and ORD_48213 are one identifier.
    return tuple(stems)


def terms(text: str) -> list[str]:
    """Stems without stop words; identifiers both whole and in parts; character pairs for unspaced scripts."""
    found: list[str] = []
    for run, word in _TOKEN.findall(plain(_COLOUR_CODE.sub("", text))):
        if word:
            found += _word_terms(word)
        else:
            found += (run[at : at + 2] for at in range(len(run) - 1))
            found += _IS_HAN.findall(run)
    return found


def term_id(term: str) -> int:
    """A term's dimension in a sparse vector, the same in every process."""
    return zlib.crc32(term.encode())
