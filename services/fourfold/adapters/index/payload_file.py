"""The embedded index's payloads, in SQLite. Edge leaves deleted text in its pages, so it is given none."""

import json
import sqlite3
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from pydantic_core import from_json

from fourfold.core.ports import Payload

_STEP = 128
"""Slots come in multiples of this many bytes, so that a freed one soon fits another payload."""
_SCHEMA = """
PRAGMA secure_delete = ON;
CREATE TABLE IF NOT EXISTS texts (slot INTEGER PRIMARY KEY, data BLOB);
CREATE TABLE IF NOT EXISTS used (point TEXT PRIMARY KEY, slot INTEGER, size INTEGER) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS free (size INTEGER, slot INTEGER, PRIMARY KEY (size, slot)) WITHOUT ROWID;
"""


class PayloadFile:
    """A row of `texts` is never deleted or resized, since SQLite would then move its neighbours and could leave copies
    of them behind. It is overwritten with zeros, and used again. Nothing lasts until `commit`.
    """

    def __init__(self, path: Path) -> None:
        self._db = sqlite3.connect(path, check_same_thread=False)
        self._db.executescript(_SCHEMA)

    def put(self, payloads: Mapping[int, bytes]) -> None:
        """Each is JSON, by its point's id."""
        self.remove(payloads)
        run = self._db.execute
        for id, data in payloads.items():
            size = -(-len(data) // _STEP) * _STEP
            if free := run("SELECT slot FROM free WHERE size = ? LIMIT 1", (size,)).fetchone():
                slot = free[0]
                run("DELETE FROM free WHERE size = ? AND slot = ?", (size, slot))
                run("UPDATE texts SET data = ? WHERE slot = ?", (data.ljust(size), slot))
            else:
                slot = run("INSERT INTO texts (data) VALUES (?)", (data.ljust(size),)).lastrowid
            run("INSERT INTO used VALUES (?, ?, ?)", (_key(id), slot, size))

    def remove(self, ids: Iterable[int]) -> None:
        run = self._db.execute
        for key in map(_key, ids):
            if used := run("SELECT size, slot FROM used WHERE point = ?", (key,)).fetchone():
                run("UPDATE texts SET data = zeroblob(?) WHERE slot = ?", used)
                run("INSERT INTO free VALUES (?, ?)", used)
                run("DELETE FROM used WHERE point = ?", (key,))

    def get(self, ids: Collection[int]) -> dict[int, Payload]:
        # One statement, since each gives up the interpreter, and must then wait for it behind any busy thread.
        query = "SELECT point, data FROM used JOIN texts USING (slot) WHERE point IN (SELECT value FROM json_each(?))"
        whole = f"""SELECT '{{' || group_concat('"' || point || '":' || CAST(data AS TEXT)) || '}}' FROM ({query})"""
        (found,) = self._db.execute(whole, (json.dumps(list(map(_key, ids))),)).fetchone()
        return {int(key, 16): payload for key, payload in from_json(found or "{}").items()}

    def commit(self) -> None:
        self._db.commit()

    def close(self) -> None:
        self._db.close()


def _key(id: int) -> str:
    return f"{id:x}"
