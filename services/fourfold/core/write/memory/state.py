"""The fold from a memory log's commits to a user's memory."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import islice

from fourfold.core.write.memory.authors import files_without
from fourfold.core.write.memory.files import Files
from fourfold.core.write.memory.records import Records, records_without
from fourfold_schemas.memory import Change, Snapshot
from fourfold_schemas.subjects import digest

REMEMBERED_COMMANDS = 2000


def command_id(session: str | None, *identity: object) -> str:
    """It starts with its session's digest, so that a session made again after erasure starts afresh."""
    return digest(session or "")[:8] + digest(repr(identity))[:20]


@dataclass(frozen=True, slots=True)
class Stored:
    """All of one user's memory. No mapping is changed once it is here."""

    records: Records = field(default_factory=dict)
    files: Files = field(default_factory=dict)
    applied: Mapping[str, int] = field(default_factory=dict)
    """The latest commands, each with the commit that holds its reply."""
    erased: int = 0
    """The sequence of the last tombstone."""
    revision: int = 0
    """The sequence of the last change to a record."""

    @classmethod
    def of(cls, snapshot: Snapshot) -> "Stored":
        records = {(record.scope, record.key): record for record in snapshot.records}
        files = {(file.scope, file.path): file for file in snapshot.files}
        return cls(records, files, snapshot.applied, snapshot.erased, snapshot.revision)

    def snapshot(self) -> Snapshot:
        return Snapshot(
            records=tuple(self.records.values()),
            files=tuple(self.files.values()),
            applied=dict(islice(self.applied.items(), max(len(self.applied) - REMEMBERED_COMMANDS, 0), None)),
            erased=self.erased,
            revision=self.revision,
        )

    def without(self, session: str) -> Snapshot:
        prefix = command_id(session)[:8]
        return Snapshot(
            records=tuple(records_without(self.records, lambda source: source.session == session).values()),
            files=tuple(files_without(self.files.values(), session)),
            applied={id: seq for id, seq in self.applied.items() if not id.startswith(prefix)},
            erased=self.erased,
            revision=self.revision,
        )

    def after(self, *changes: tuple[Change, int]) -> "Stored":
        """The memory after these changes, each with its sequence."""
        records, files, applied, revision = dict(self.records), dict(self.files), dict(self.applied), self.revision
        for change, seq in changes:
            for record in change.records:
                records[record.scope, record.key], revision = record, seq
                if not record.values:
                    del records[record.scope, record.key]
            for address in change.deleted:
                files.pop(address, None)
            files |= {(file.scope, file.path): file for file in change.files}
            applied |= dict.fromkeys(change.replies, seq)
        return Stored(records, files, applied, self.erased, revision)
