"""What the selector reads from a session's state."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from fourfold.core.select.query import Query, Said, query_for
from fourfold.core.window.content import block_text, published_total, total
from fourfold.core.window.frame import room
from fourfold.core.window.intake import blocks_of
from fourfold.core.window.speakers import own_words, said_in
from fourfold_schemas.blocks import CallBlock, ResultBlock
from fourfold_schemas.log import State

_RECENT_MESSAGES = 12
"""A tool that was called within this many messages is in use."""
_SUBJECT_MESSAGES, _SUBJECT_PARTS = 12, 64
"""How far back the conversation's subject is looked for: so many messages with words, among so many of any kind."""


@dataclass(frozen=True)
class Intent:
    words: str
    """A person's latest message, if it came after the assistant's last reply. Empty in a tool loop."""
    earlier: list[Said]
    """The last things said before that, oldest first."""

    @cached_property
    def query(self) -> Query | None:
        return query_for(self.words, self.earlier) if self.words else None


def intent_of(state: State) -> Intent:
    said = list(islice(_newest_first(state), _SUBJECT_MESSAGES))
    replied = next((message.n for message in reversed(state.pending) if message.role == "assistant"), 0)
    fresh = [one.text for n, one in said if state.pending and n > max(replied, state.pending[0].n - 1)]
    return Intent(fresh[0] if fresh else "", [one for _, one in reversed(said[bool(fresh) :])])


def _newest_first(state: State) -> Iterator[tuple[int, Said]]:
    """Pasted text counts as the person's here: an error message or a mail says what the turn is about."""
    pending = state.pending[-_SUBJECT_PARTS:]
    for at in reversed(range(len(pending))):
        message, after_result = pending[at], at > 0 and any(map(ResultBlock.matches, blocks_of(pending[at - 1])))
        if text := said_in(message, ("person", "pasted"), after_result=after_result):
            yield message.n, Said(text, message.role == "user")
    for part in reversed(state.window.parts[-_SUBJECT_PARTS:] if len(pending) < _SUBJECT_PARTS else ()):
        if part.kind == "message" and part.is_text and part.role != "system":
            text = block_text(part.block)
            if text := own_words(text) if part.role == "user" else text:
                yield part.n, Said(text, part.role == "user")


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
