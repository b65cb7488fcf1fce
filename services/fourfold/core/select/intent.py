"""What the selector reads from a session's state."""

from dataclasses import dataclass
from itertools import islice

from fourfold.core.select.indexing import spoken
from fourfold.core.select.query import Query, query_for
from fourfold.core.window.content import published_total, total
from fourfold.core.window.frame import room
from fourfold.core.window.intake import blocks_of
from fourfold_schemas.blocks import CallBlock
from fourfold_schemas.log import State

_RECENT_MESSAGES = 12
"""A tool that was called within this many messages is in use."""


@dataclass(frozen=True, slots=True)
class Intent:
    words: str
    """A person's latest message, if it came after the assistant's last reply. Empty in a tool loop."""
    earlier: list[str]
    """The last things said before that, oldest first."""

    @property
    def query(self) -> Query | None:
        return query_for(self.words, self.earlier) if self.words else None


def intent_of(state: State) -> Intent:
    said = ((message, text) for message in reversed(state.pending) if (text := spoken(message).strip()))
    newest = list(islice(said, 3))
    replied = next((message.n for message in reversed(state.pending) if message.role == "assistant"), 0)
    texts = [text for _, text in newest]
    shown = (part for part in reversed(state.window.parts) if part.kind == "message" and part.is_text)
    texts += [part.block["text"] for part in islice(shown, 3 - len(texts))]
    words = texts.pop(0) if newest and newest[0][0].n > replied else ""
    return Intent(words, texts[::-1])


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
