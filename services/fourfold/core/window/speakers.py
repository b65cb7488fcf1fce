"""Who is speaking on the user's side of a conversation. Every move asks here.

The user's role carries three voices: the person, the harness that runs the agent (reminders, environment blocks, skill
text), and material that the person pasted. Only the person's own words are a request, a goal or a fact about them.
"""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from fourfold.core.window.intake import blocks_of
from fourfold_schemas.blocks import ResultBlock, TextBlock
from fourfold_schemas.messages import Message

Voice = Literal["person", "harness", "pasted"]

_TAG = re.compile(
    r"^[ \t]*<([A-Za-z][\w:-]{0,63})(?: [^<>\n]{0,300})?>|<(fourfold_\w{1,32}|system[-_]reminder)>", re.MULTILINE
)
_HARNESS_TAG = re.compile(
    r"fourfold_|system|remind|environment|^env$|instruction|rules|skill|hook|command|^ide_|notif|status|todo|info$"
    r"|state$|metadata|additional|observation|output|stdout|stderr|returncode|tool|function",
    re.IGNORECASE,
)
_PERSON_TAG = re.compile(r"^(?:user|human)?[-_]?(?:query|request|task|message|question|prompt|feedback|answer|input)$")
_STANDING_TAG = re.compile(r"instruction|rules|skill|environment|^env$", re.IGNORECASE)
_PASTED = re.compile(
    r"^[ \t]*(```|~~~|\"\"\").*?(?:\1|\Z)"  # fenced
    r"|(?:^>[^\n]*\n?)+"  # quoted
    r"|^(?:From: [^\n]*\n(?:To|Sent|Date|Subject): |-{3,} ?\w+ [Mm]essage).*?(?=\n\n[^\n]*[?？]\s*\Z|\Z)",  # a mail
    re.MULTILINE | re.DOTALL,
)
_LONGEST_TYPED = 4000
"""Characters. Of a longer text, only the first and last paragraphs are the person's."""
_LONGEST_ASIDE = 1000
"""A person may put in a word while the agent works. A longer text after a tool result is a skill or the like."""
_REACH = 100_000
"""Characters that one search may cover. A regular expression holds up every other thread until it ends."""


class Span(NamedTuple):
    voice: Voice
    text: str
    tag: str = ""

    @property
    def is_standing(self) -> bool:
        """Whether a harness means this to go on applying. Any other text of a harness is about one moment."""
        return self.voice == "harness" and (not self.tag or _STANDING_TAG.search(self.tag) is not None)


def spans(text: str, *, after_result: bool = False) -> list[Span]:
    """The voices in a text of the user's role, in order. It is `after_result` if no reply came since a tool result."""
    found: list[Span] = []
    for tag, inner in _tagged(text):
        if tag and _PERSON_TAG.match(tag.lower()):
            found += _typed(inner)
        elif tag:
            found.append(Span("harness" if after_result or _HARNESS_TAG.search(tag) else "pasted", inner, tag))
        elif after_result and len(inner) > _LONGEST_ASIDE:
            found.append(Span("harness", inner))
        else:
            found += _typed(inner)
    return [span for span in found if span.text.strip()]


def own_words(text: str, *, after_result: bool = False) -> str:
    return "\n".join(span.text.strip() for span in spans(text, after_result=after_result) if span.voice == "person")


def said_in(message: Message, voices: tuple[Voice, ...] = ("person",), *, after_result: bool = False) -> str:
    """What these voices say in a message's text blocks. The assistant's text is all its own; the system has none."""
    blocks = blocks_of(message)
    texts = [block.text for block in TextBlock.among(blocks)]
    if message.role != "user":
        return "\n".join(texts).strip() if message.role == "assistant" else ""
    after_result = after_result or any(map(ResultBlock.matches, blocks))
    said = (span for text in texts for span in spans(text, after_result=after_result))
    return "\n".join(span.text.strip() for span in said if span.voice in voices)


def _tagged(text: str) -> Iterator[tuple[str, str]]:
    """The text, cut at its outermost elements. Each piece comes with its tag, or with none."""
    done, at, unclosed = 0, 0, set[str]()
    while (opening := _next_tag(text, at)) and len(unclosed) < 32:
        tag = opening[1] or opening[2]
        end = -1 if tag in unclosed else text.find(f"</{tag}>", opening.end())
        if end < 0 and tag != opening[2] and not tag.startswith(("fourfold_", "system")):
            unclosed.add(tag)
            at = opening.end()
            continue
        yield "", text[done : opening.start()]
        yield tag, text[opening.end() : end if end >= 0 else None]
        done = at = end + len(tag) + 3 if end >= 0 else len(text)
    yield "", text[done:]


def _next_tag(text: str, at: int) -> re.Match[str] | None:
    """A harness writes before or after what was pasted, and never deep inside it."""
    if len(text) - at <= 2 * _REACH:
        return _TAG.search(text, at)
    return _TAG.search(text, at, at + _REACH) or _TAG.search(text, len(text) - _REACH)


def _typed(text: str) -> Iterator[Span]:
    if len(text) > 2 * _REACH:
        ends = [span for span in _typed(text[:_REACH] + text[-_REACH:]) if span.text.strip()] or [Span("pasted", "")]
        first, last = (span.text * (span.voice == "person") for span in (ends[0], ends[-1]))
        middle = text.strip().removeprefix(first).removesuffix(last)
        yield from (Span("person", first), Span("pasted", middle), Span("person", last if len(ends) > 1 else ""))
        return
    done = 0
    for pasted in _PASTED.finditer(text):
        yield from _short(text[done : pasted.start()])
        yield Span("pasted", pasted[0])
        done = pasted.end()
    yield from _short(text[done:])


def _short(text: str) -> list[Span]:
    if len(text := text.strip()) <= _LONGEST_TYPED:
        return [Span("person", text)]
    most = _LONGEST_TYPED // 4
    start = next((at for at in (text.find("\n\n", 0, most), text.rfind(" ", 0, most)) if at > 0), most)
    end = next((at for at in (text.rfind("\n\n", -most), text.find(" ", -most)) if at > 0), len(text) - most)
    return [Span("person", text[:start]), Span("pasted", text[start:end]), Span("person", text[end:])]
