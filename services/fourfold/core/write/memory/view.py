"""The records that apply in one scope, as a window shows them."""

import zlib
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime

from fourfold.core.text.credentials import redacted_value
from fourfold.core.window.attachments import sized
from fourfold.core.write.memory.outdated import brief, day, outdated_in
from fourfold.core.write.memory.records import Records, in_scope, is_live, records_without, replaced
from fourfold_schemas.branches import Lineage, root_of
from fourfold_schemas.memory import Record, Source
from fourfold_schemas.selection import Hit

RECORD = "record:"
"""A hit's id goes on with the values that it shows, a checksum of its expiry, and its key."""


class View:
    """It holds until a record changes, or until the next expiry."""

    def __init__(
        self, records: Records, scope: str | None, now: datetime, lines: Mapping[str, Lineage] | None = None
    ) -> None:
        """What was extracted from a conversation in `lines`, but not from its line, is left out."""
        if lines:
            records = records_without(records, lambda source: _is_edited_away(source, lines))
        visible = in_scope(records, scope)
        self.now = now
        self.live = {key: record for key, record in visible.items() if is_live(record, now)}
        self.outdated = list(outdated_in(visible.values(), now))
        self.hidden = [quote for one in self.outdated if one.hidden for quote in one.quotes]
        expiries = (value.expires_at for record in visible.values() for value in record.values)
        self.until = min((at for at in expiries if at and at > now), default=None)
        self._pinned = [record for record in self.live.values() if record.pin]
        self._rest = [record for record in self.live.values() if not record.pin]
        self._task = [record for record in self._rest if record.scope is not None]
        self._hits: dict[str, Hit] = {}
        self._families: dict[str, set[str]] = {}
        sources = (source for record in visible.values() for value in record.values for source in value.sources)
        for session in set(filter(None, map(_speaker, sources))):
            self._families.setdefault(root_of(session), set()).add(session)

    def has_sibling_of(self, session: str) -> bool:
        return bool(self._families.get(root_of(session), set()) - {session})

    def hit(self, record: Record) -> Hit:
        """A record from before credentials were kept out may still hold one."""
        if record.key not in self._hits:
            value, before = record.values[-1], replaced(record, self.now)
            claimed = all(source.quote for source in value.sources)
            facts = [f"{'the user said so on' if claimed else 'as of'} {day(value.confirmed)}"]
            facts += [f"expires {day(value.expires_at)}"] if value.expires_at else []
            facts += [f'current, replacing "{brief(redacted_value(record.key, before.text))}"'] if before else []
            text = f"{record.key}: {redacted_value(record.key, value.text)} [{'; '.join(facts)}]"
            checksum = zlib.crc32(str(value.expires_at).encode())
            id = f"{RECORD}{value.id},{before.id if before else value.id}:{checksum:x}:{record.key}"
            self._hits[record.key] = sized(Hit(id=id, text=text, tokens=0, score=0, strong=True, at=value.confirmed))
        return self._hits[record.key]

    def behind(self, id: str) -> Record | None:
        """The record of a hit in a window. None if any value that the hit shows must not appear any more."""
        values, _, key = id.removeprefix(RECORD).split(":", 2)
        record = self.live.get(key)
        showable = {value.id for value in record.values if not value.is_void(self.now)} if record else set()
        return record if showable.issuperset(values.split(",")) else None

    def standing(self, share: int, pinned_share: int) -> tuple[list[Hit], bool]:
        """What is offered whatever is asked, and whether that is everything.

        It is the pinned records, then all the others if they fit in `share`, or else the task's own if those do.
        """
        pinned = self._within(self._pinned, pinned_share)
        for group in (self._rest, self._task):
            if len(hits := self._within(group, share)) == len(group):
                return pinned + hits, len(pinned) + len(hits) == len(self.live)
        return pinned, False

    def _within(self, records: Sequence[Record], tokens: int) -> list[Hit]:
        return within(map(self.hit, records), tokens)


def values_shown(id: str) -> list[str]:
    """The ids of the values that a hit shows, if it is a record's."""
    return id.removeprefix(RECORD).partition(":")[0].split(",") if id.startswith(RECORD) else []


def within(hits: Iterable[Hit], tokens: int) -> list[Hit]:
    """The first hits that fit."""
    kept = []
    for hit in hits:
        if (tokens := tokens - hit.tokens) < 0:
            break
        kept.append(hit)
    return kept


def _speaker(source: Source) -> str | None:
    """The session that a value was extracted from."""
    return source.session if source.quote else None


def _is_edited_away(source: Source, lines: Mapping[str, Lineage]) -> bool:
    session = _speaker(source) or ""
    line = lines.get(root_of(session))
    return line is not None and not line.holds(session, source.message or 0)
