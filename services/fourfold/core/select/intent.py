"""What the selector reads from a session's state."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice, takewhile

from fourfold.core.select.query import EarlierWords, Query, query_for
from fourfold.core.window.content import block_text, published_total, total
from fourfold.core.window.frame import room
from fourfold.core.window.intake import blocks_of
from fourfold.core.window.speakers import own_words, said_in
from fourfold_schemas.blocks import CallBlock, ResultBlock
from fourfold_schemas.log import State
from fourfold_schemas.messages import Message
from fourfold_schemas.window import Part

_RECENT_MESSAGES = 12
"""A tool that was called within this many messages is in use."""
_SUBJECT_MESSAGES, _SUBJECT_PARTS = 12, 64
"""How far back the conversation's subject is looked for: so many messages with words, among so many of any kind."""


@dataclass(frozen=True)
class Intent:
    """Each part is read when it is first needed, since most turns search for nothing."""

    state: State

    @cached_property
    def words(self) -> str:
        """A person's latest message, if it came after the assistant's last reply. Empty in a tool loop."""
        pending = self.state.pending
        fresh = sum(1 for _ in takewhile(lambda message: message.role != "assistant", reversed(pending)))
        return next((said.text for said in _pending(pending, min(fresh, _SUBJECT_PARTS))), "")

    @cached_property
    def earlier(self) -> list[EarlierWords]:
        """The last things said before that, oldest first."""
        pending, parts = self.state.pending, self.state.window.parts
        said = chain(_pending(pending, _SUBJECT_PARTS), _placed(parts) if len(pending) < _SUBJECT_PARTS else ())
        return list(islice(said, bool(self.words), _SUBJECT_MESSAGES))[::-1]

    @cached_property
    def query(self) -> Query | None:
        return query_for(self.words, self.earlier) if self.words else None


def _pending(messages: Sequence[Message], last: int) -> Iterator[EarlierWords]:
    """Newest first. Pasted text counts as the person's here: an error message or a mail says what the turn is about."""
    for at in reversed(range(len(messages))[max(len(messages) - last, 0) :]):
        after_result = at > 0 and any(map(ResultBlock.matches, blocks_of(messages[at - 1])))
        if text := said_in(messages[at], ("person", "pasted"), after_result=after_result):
            yield EarlierWords(text, messages[at].role == "user")


def _placed(parts: Sequence[Part]) -> Iterator[EarlierWords]:
    for part in reversed(parts[-_SUBJECT_PARTS:]):
        if part.kind == "message" and part.is_text and part.role != "system":
            text = block_text(part.block)
            if text := own_words(text) if part.role == "user" else text:
                yield EarlierWords(text, part.role == "user")


def tools_in_use(state: State) -> list[str]:
    """Newest first."""
    oldest = state.messages - _RECENT_MESSAGES
    blocks = [part.block for part in state.window.parts[-8 * _RECENT_MESSAGES :] if part.n > oldest]
    blocks += [block for message in state.pending[-_RECENT_MESSAGES:] for block in blocks_of(message)]
    return list(dict.fromkeys(call.name for call in CallBlock.among(reversed(blocks))))


def overflows(state: State, share: float = 1) -> bool:
    """Whether some of this session is outside the window, or it fills more than `share` of the room."""
    waiting = published_total(state.pending)
    return state.window.outside > 0 or total(state.window.parts) + waiting > share * room(state, state.window.frame)


def crosses_sessions(state: State) -> bool:
    return state.setup.policy.recall == "user" and state.setup.user is not None


def will_search(state: State) -> bool:
    """Whether the history is worth indexing ahead. Most short sessions without a user never need it."""
    return state.setup.policy.recall != "off" and (crosses_sessions(state) or overflows(state, 0.5))


def messages_shown(state: State) -> set[int]:
    """The messages that are whole in the window so far."""
    parts = state.window.parts
    cut = {part.n for part in parts if part.ref is not None and part.kind != "message"}
    return {part.n for part in parts if part.kind == "message"} - cut
