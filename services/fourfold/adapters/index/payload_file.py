"""The embedded index's payloads, in SQLite. Edge leaves deleted text in its pages, so it is given none."""

import json
import sqlite3
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from pydantic_core import from_json

from fourfold.adapters.packing import Packer
from fourfold.core.ports import Payload

_STEP = 32
"""Slots come in multiples of this many bytes, so that a freed one soon fits another payload."""
PACKER = Packer(  # A change of these words needs a new index format.
    b'{"log":"default.c","seq":1,"text":"","document":"","title":"","document_title":null,"url":null,"start":0,"end":1,'
    b'"version":1,"facets":[],"owner":"{"text":"","voice":"user","voice":"assistant","name":"","voice":"tool","name":'
    b'"tool call","name":"tool result","at":1800000000.0,"zone":0,"sitting":1,"exchange":1,"position":1,"partial":true,'
    b'"partial":false,"prior":1.0,"call":"toolu_","actions":[[1,"tool call","toolu_"]],"call":"","actions":[],"cues":'
    b'["only_tells","invites"],"cues":[],"facets":["change"],"facets":[],"family":"","owner":"","shelf":"","source":""},'
)
_SCHEMA = """
PRAGMA secure_delete = ON;
CREATE TABLE IF NOT EXISTS texts (slot INTEGER PRIMARY KEY, data BLOB);
CREATE TABLE IF NOT EXISTS used (point TEXT PRIMARY KEY, slot INTEGER, size INTEGER, length INTEGER) WITHOUT ROWID;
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
        for id, payload in payloads.items():
            data = PACKER.pack(b'"%d":%b,' % (id, payload))
            size = -(-len(data) // _STEP) * _STEP
            if free := run("SELECT slot FROM free WHERE size = ? LIMIT 1", (size,)).fetchone():
                slot = free[0]
                run("DELETE FROM free WHERE size = ? AND slot = ?", (size, slot))
                run("UPDATE texts SET data = ? WHERE slot = ?", (data.ljust(size), slot))
            else:
                slot = run("INSERT INTO texts (data) VALUES (?)", (data.ljust(size),)).lastrowid
            run("INSERT INTO used VALUES (?, ?, ?, ?)", (_key(id), slot, size, len(data)))

    def remove(self, ids: Iterable[int]) -> None:
        run = self._db.execute
        for key in map(_key, ids):
            if used := run("SELECT size, slot FROM used WHERE point = ?", (key,)).fetchone():
                run("UPDATE texts SET data = zeroblob(?) WHERE slot = ?", used)
                run("INSERT INTO free VALUES (?, ?)", used)
                run("DELETE FROM used WHERE point = ?", (key,))

    def get(self, ids: Collection[int]) -> dict[int, Payload]:
        # One statement, since each gives up the interpreter, and must then wait for it behind any busy thread.
        query = """SELECT CAST(group_concat(substr(data, 1, length), '') AS BLOB) FROM used JOIN texts USING (slot)
            WHERE point IN (SELECT value FROM json_each(?))"""
        (found,) = self._db.execute(query, (json.dumps(list(map(_key, ids))),)).fetchone()
        members = PACKER.unpack_all(found).removesuffix(b",") if found else b""
        return {int(id): payload for id, payload in from_json(b"{%b}" % members).items()}

    def commit(self) -> None:
        self._db.commit()

    def close(self) -> None:
        self._db.close()


def _key(id: int) -> str:
    return f"{id:x}"
