"""The fold from a memory log's commits to a user's memory."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from itertools import islice

from fourfold.core.write.memory.authors import files_without, lines_without
from fourfold.core.write.memory.files import Files
from fourfold.core.write.memory.records import Records, records_without
from fourfold_schemas.branches import Lineage, root_of
from fourfold_schemas.memory import Change, Snapshot, Source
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
    """The sequence of the last change to a record, or to a line."""
    lines: Mapping[str, Lineage] = field(default_factory=dict)
    """Of each conversation that has branched, by the id of its root."""

    @classmethod
    def of(cls, snapshot: Snapshot) -> "Stored":
        records = {(record.scope, record.key): record for record in snapshot.records}
        files = {(file.scope, file.path): file for file in snapshot.files}
        lines = {root_of(line.session): line for line in snapshot.lines}
        return cls(records, files, snapshot.applied, snapshot.erased, snapshot.revision, lines)

    def snapshot(self) -> Snapshot:
        return Snapshot(
            records=tuple(self.records.values()),
            files=tuple(self.files.values()),
            applied=dict(islice(self.applied.items(), max(len(self.applied) - REMEMBERED_COMMANDS, 0), None)),
            lines=tuple(self.lines.values()),
            erased=self.erased,
            revision=self.revision,
        )

    def without(self, session: str) -> Snapshot:
        prefix = command_id(session)[:8]
        return Snapshot(
            records=tuple(records_without(self.records, lambda source: source.session == session).values()),
            files=tuple(files_without(self.files.values(), session)),
            applied={id: seq for id, seq in self.applied.items() if not id.startswith(prefix)},
            lines=tuple(
                Lineage(session=root) if line.session == session else line
                for root, line in self.lines.items()
                if root != session
            ),
            erased=self.erased,
            revision=self.revision,
        )

    def less(self, stated: Callable[[Source], bool], wrote: Callable[[str | None, str], bool]) -> Snapshot:
        """Without some statements, and without the lines of files that `wrote` picks by their author and text."""
        records, files = records_without(self.records, stated), lines_without(self.files.values(), wrote)
        return self.snapshot().model_copy(update={"records": tuple(records.values()), "files": tuple(files)})

    def after(self, *changes: tuple[Change, int]) -> "Stored":
        """The memory after these changes, each with its sequence."""
        records, files, applied, revision = dict(self.records), dict(self.files), dict(self.applied), self.revision
        lines = self.lines
        for change, seq in changes:
            for line in change.lines:
                lines, revision = {**lines, root_of(line.session): line}, seq
            for record in change.records:
                records[record.scope, record.key], revision = record, seq
                if not record.values:
                    del records[record.scope, record.key]
            for address in change.deleted:
                files.pop(address, None)
            files |= {(file.scope, file.path): file for file in change.files}
            applied |= dict.fromkeys(change.replies, seq)
        return Stored(records, files, applied, self.erased, revision, lines)
