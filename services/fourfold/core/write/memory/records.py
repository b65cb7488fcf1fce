"""Records, and how a statement changes them. Values are ordered by when they were stated, not by when they arrived."""

from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from itertools import filterfalse

from fourfold.core.text.credentials import redacted_value
from fourfold.core.text.keywords import plain
from fourfold_schemas.errors import FourfoldError
from fourfold_schemas.memory import Fact, Memory, Record, Source, Statement, Status, Value
from fourfold_schemas.subjects import digest

MAX_RECORDS = 10_000
MAX_VALUES = 20
MAX_SOURCES = 20
"""Past these two, the oldest values go, and the oldest sources but the first."""

Address = tuple[str | None, str]
Records = Mapping[Address, Record]
"""By scope and key."""


def is_live(record: Record, now: datetime) -> bool:
    return not record.values[-1].is_void(now)


def replaced(record: Record, now: datetime, place: int = -1) -> Value | None:
    """The value before the one at `place`, if it may still be shown."""
    before = record.values[:place][-1:]
    return before[0] if before and not before[0].is_void(now) else None


def described(record: Record, now: datetime, place: int = -1) -> Memory:
    value, before = record.values[place], replaced(record, now, place)
    status: Status = "superseded" if value is not record.values[-1] else "expired" if value.is_void(now) else "current"
    return Memory(
        key=record.key,
        scope=record.scope,
        text=value.text,
        status="retracted" if value.retracted_at else status,
        at=value.sources[0].at,
        expires_at=value.expires_at,
        pin=record.pin,
        replaces=before.text if before else None,
        sources=value.sources,
    )


def in_scope(records: Records, scope: str | None) -> dict[str, Record]:
    """By key, the records that apply in a scope: its own, and those that a caller set for the whole user.

    The scope's own wins, unless a model extracted it and the other is pinned or has changed since.
    """
    found = {key: record for (at, key), record in records.items() if at == scope}
    if scope is not None:
        for (at, key), shared in records.items():
            if at is None and shared.declared:
                own = found.get(key)
                if own is None or not (own.declared or (_changed(own) > _changed(shared) and not shared.pin)):
                    found[key] = shared
    return found


def existing(records: Records, scope: str | None, key: str) -> Record:
    if (record := records.get((scope, key))) is None:
        where = "in this scope" if scope else "and no scope"
        raise FourfoldError.of("not_found", f"This user has no record with this key {where}.", "key")
    return record


def declare(records: Records, key: str, statement: Statement, now: datetime) -> tuple[list[Record], Memory]:
    """The records that a caller's statement changes, and the value that it made."""
    record = records.get((statement.scope, key)) or Record(key=key, scope=statement.scope)
    at = statement.at or max([now, *(value.confirmed for value in record.values)])
    source = Source(at=at, session=statement.session, turn_id=statement.turn_id)
    room = [] if record.values else _room(records, now)
    record, value = _stated(record, redacted_value(key, statement.text), source, statement.expires_at, now)
    record = record.model_copy(update={"declared": True, "pin": record.pin if statement.pin is None else statement.pin})
    return [*room, _trimmed(record)], described(record, now, record.values.index(value))


def retract(record: Record, at: datetime) -> Record:
    """Every value goes, so that no older one comes back as current."""
    values = (value if value.retracted_at else value.model_copy(update={"retracted_at": at}) for value in record.values)
    return record.model_copy(update={"values": tuple(values)})


def learn(records: Records, facts: Iterable[Fact], now: datetime) -> list[Record]:
    """The records that extracted facts change. A fact that finds memory full is left to recall."""
    after, changed = dict(records), dict[Address, Record]()
    for fact in facts:
        try:
            learned = _learned(after, fact, now)
        except FourfoldError:
            continue
        for record in learned:
            address = record.scope, record.key
            after[address] = changed[address] = record
            if not record.values:
                del after[address]
    return list(changed.values())


def records_without(records: Records, gone: Callable[[Source], bool]) -> Records:
    """The records as if some statements had never been made."""
    kept = {}
    for address, record in records.items():
        if any(gone(source) for value in record.values for source in value.sources):
            left = ((value, tuple(filterfalse(gone, value.sources))) for value in record.values)
            values = _ordered(value.model_copy(update={"sources": sources}) for value, sources in left if sources)
            record = record.model_copy(update={"values": values})
        if record.values:
            kept[address] = record
    return kept


def _learned(records: Records, fact: Fact, now: datetime) -> list[Record]:
    visible, gist = in_scope(records, fact.scope), _gist(fact.text)
    source, own, named = fact.source, records.get((fact.scope, fact.key)), visible.get(fact.key)
    if named and named.pin:  # Only a caller changes what it pinned.
        return []
    if fact.retracts:
        return [retract(own, source.at)] if own and own.values[-1].confirmed <= source.at else []
    twins = [other for other in visible.values() if is_live(other, now) and _gist(other.values[-1].text) == gist]
    if twins and (named is None or named in twins):  # A repeat, even if the model gave it a new key.
        own = named or twins[0]
    record = own or Record(key=fact.key, scope=fact.scope)
    said = (source.session, source.message, source.quote)
    if any((s.session, s.message, s.quote) == said for value in record.values for s in value.sources):
        return []
    # What was said before a retraction stays retracted, however late it is read.
    retractions = (value.retracted_at for value in record.values if value.retracted_at)
    retracted_at = max((at for at in retractions if at >= source.at), default=None)
    stated, _ = _stated(record, fact.text, source, fact.expires_at, source.at, retracted_at)
    return [*([] if own else _room(records, now)), _trimmed(stated)]


def _stated(
    record: Record,
    text: str,
    source: Source,
    expires_at: datetime | None,
    now: datetime,
    retracted_at: datetime | None = None,
) -> tuple[Record, Value]:
    """A repeat adds a source. Anything else is a new value."""
    values, extracted = list(record.values), source.quote is not None
    late = bool(values) and source.at < values[-1].confirmed
    for value in reversed(values if late else values[-1:]):
        same = _gist(value.text) == _gist(text) if extracted else value.text == text
        if same and not (retracted_at or value.is_void(now)):
            sources = sorted((*value.sources, source), key=lambda source: source.at)
            del sources[1 : max(len(sources) - MAX_SOURCES, 0) + 1]
            values.remove(value)
            # A caller sets the expiry outright. A model may only move one that is there.
            moves = not late and (not extracted or (expires_at and value.expires_at))
            changes = {"sources": tuple(sources), "expires_at": expires_at if moves else value.expires_at}
            value = value.model_copy(update=changes)
            break
    else:
        id = digest(f"{[value.id for value in values]} {source.at} {text}")[:10]
        value = Value(id=id, text=text, sources=(source,), expires_at=expires_at, retracted_at=retracted_at)
    return record.model_copy(update={"values": _ordered([*values, value])}), value


def _room(records: Records, now: datetime) -> list[Record]:
    """The deletion that makes way for a new key. Only an expired or retracted record is ever dropped."""
    if len(records) < MAX_RECORDS:
        return []
    oldest = min((record for record in records.values() if not is_live(record, now)), key=_changed, default=None)
    if oldest is None:
        raise FourfoldError.of("too_large", f"A user may have up to {MAX_RECORDS} current records. Retract some.")
    return [Record(key=oldest.key, scope=oldest.scope)]


def _ordered(values: Iterable[Value]) -> tuple[Value, ...]:
    return tuple(sorted(values, key=lambda value: (not value.retracted_at, value.confirmed)))


def _trimmed(record: Record) -> Record:
    return record.model_copy(update={"values": record.values[-MAX_VALUES:]})


def _changed(record: Record) -> datetime:
    return record.values[-1].retracted_at or record.values[-1].confirmed


def _gist(text: str) -> str:
    return " ".join(plain(text).casefold().split()).rstrip(".。")
