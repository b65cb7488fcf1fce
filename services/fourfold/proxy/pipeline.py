"""What all of a gateway's drop-in requests share."""

from dataclasses import dataclass, field

from fourfold.adapters.background import Spawn
from fourfold.adapters.jetstream.bus import Bus
from fourfold.adapters.jetstream.sessions import Sessions
from fourfold.proxy.notes import ConversationNotes
from fourfold.settings import Settings


@dataclass
class Pipeline:
    """Where the proxy publishes turns, and reads what became of them."""

    settings: Settings
    bus: Bus
    sessions: Sessions
    spawn: Spawn
    notes: ConversationNotes = field(init=False)

    def __post_init__(self) -> None:
        self.notes = ConversationNotes(self.bus)
