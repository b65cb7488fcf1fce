"""Backups: JetStream's own snapshots, which keep the sequences that commits refer to, in one zip file."""

import asyncio
import tempfile
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import IO, Literal
from zipfile import BadZipFile, ZipFile

import nats.errors
import orjson
from nats.js.errors import NotFoundError
from pydantic import ValidationError

from fourfold.adapters.jetstream.past_erasures import note_erasures
from fourfold.adapters.jetstream.store import Store
from fourfold.adapters.jetstream.streams import BLOBS, KEYS, LOG, STREAMS, WORK, provision
from fourfold.adapters.jetstream.tombstones import last_seq
from fourfold.settings import Settings
from fourfold_schemas import subjects
from fourfold_schemas.admin import RESTORED
from fourfold_schemas.base import Frozen, Json, Time
from fourfold_schemas.errors import FourfoldError
from fourfold_schemas.log import Outcome

SAVED = (LOG, BLOBS, KEYS)
"""In this order. A blob or binding is written before its commit, so later snapshots hold all that the log needs."""
ATTEMPTS = 3
_MANIFEST = "manifest.json"
_CHUNK_BYTES = 128 * 1024
_PATIENCE = 600


class Manifest(Frozen):
    version: Literal[1] = 1
    at: Time
    streams: dict[str, Json]
    """Each stream's configuration and state."""
    settled_keys: int
    """Keys past this sequence may describe commits that the log's snapshot lacks."""
    disturbed: bool
    """Records were removed while it was taken, so the logs that they belonged to may be incomplete."""

    @property
    def entries(self) -> int:
        return int(self.streams[LOG]["state"]["messages"])

    @property
    def through(self) -> datetime:
        """When its last entry was written, by the server's clock."""
        return datetime.fromisoformat(self.streams[LOG]["state"]["last_ts"]) if self.entries else self.at


async def back_up(store: Store, target: Path) -> Manifest:
    """Save a running service. The file appears only when it is whole, and only its owner may read it."""
    if LOG not in await _names(store):
        raise FourfoldError.of("not_found", "This NATS server holds no Fourfold data. Check --nats or --data.")
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=f".{target.name}.") as folder:
        draft = Path(folder) / "backup"
        draft.touch(0o600)
        for _ in range(ATTEMPTS):
            if not (manifest := await _write(store, draft)).disturbed:
                break
        draft.replace(target)
    return manifest


def read_manifest(source: Path) -> Manifest:
    """Check the whole file, so that a damaged one is refused before anything is replaced."""
    with suppress(BadZipFile, KeyError, ValidationError), ZipFile(source) as archive:
        manifest = Manifest.model_validate_json(archive.read(_MANIFEST))
        if set(SAVED) <= manifest.streams.keys() & archive.namelist() and archive.testzip() is None:
            return manifest
    raise FourfoldError.of("invalid_request", f"{source} is damaged, or is no backup that this Fourfold can read.")


async def restore(store: Store, settings: Settings, source: Path, manifest: Manifest, replace: bool = False) -> None:
    """Make the server hold what the backup does, with empty queues. `repeat_erasures` must follow."""
    existing = [name for name in await _names(store) if name in STREAMS]
    js = store.connection.jetstream()
    for name in existing:
        if any(consumer.num_waiting for consumer in await js.consumers_info(name)):
            raise FourfoldError.of("conflict", "Fourfold is running on this server. Stop every role, then restore.")
    if LOG in existing and await last_seq(store, LOG) and not replace:
        raise FourfoldError.of("conflict", "This server holds data. Restore to an empty one, or add --replace.")
    if {LOG, KEYS, WORK} <= set(existing):
        await note_erasures(store, manifest.through, settings.replicas)
    for name in sorted(existing, key=lambda name: name != LOG):
        with suppress(NotFoundError):
            await js.delete_stream(name)
    with ZipFile(source) as archive:
        for name in reversed(SAVED):  # With the log last, a restore that was cut short does not look like a whole one.
            saved = manifest.streams[name]
            request = {"config": saved["config"] | {"num_replicas": settings.replicas}, "state": saved["state"]}
            with archive.open(name) as snapshot:
                await _upload(store, name, request, snapshot)
    await _drop_keys_ahead(store, manifest.settled_keys)
    await store.append(RESTORED, b"")
    await provision(store.connection, settings)


async def _names(store: Store) -> list[str]:
    return (await store.api("STREAM.NAMES", {"subject": "fourfold.>"}))["streams"] or []


async def _removed(store: Store) -> int:
    states = [(await store.api(f"STREAM.INFO.{name}", {}))["state"] for name in (LOG, BLOBS)]
    return sum(state["last_seq"] - state["messages"] for state in states)


async def _write(store: Store, path: Path) -> Manifest:
    at, removed, keys, streams = datetime.now(UTC), await _removed(store), await last_seq(store, KEYS), {}
    with ZipFile(path, "w") as archive:
        for name in SAVED:
            with archive.open(name, "w", force_zip64=True) as snapshot:
                streams[name] = await _download(store, name, snapshot)
        manifest = Manifest(at=at, streams=streams, settled_keys=keys, disturbed=await _removed(store) != removed)
        archive.writestr(_MANIFEST, manifest.model_dump_json())
    return manifest


async def _download(store: Store, name: str, file: IO[bytes]) -> Json:
    inbox = store.connection.new_inbox()
    chunks = await store.connection.subscribe(inbox)
    try:
        request = {"deliver_subject": inbox, "no_consumers": True, "chunk_size": _CHUNK_BYTES}
        reply = await store.api(f"STREAM.SNAPSHOT.{name}", request)
        while (chunk := await chunks.next_msg(60)).data:
            file.write(chunk.data)
            if chunk.reply:
                await store.connection.publish(chunk.reply)
    except nats.errors.Error as error:
        raise FourfoldError.of("unavailable", f"The snapshot of {name} stalled. Try again.") from error
    finally:
        await chunks.unsubscribe()
    if (status := (chunk.headers or {}).get("Status", "204")) != "204":
        raise FourfoldError.of("unavailable", f"The snapshot of {name} ended with status {status}. Try again.")
    return {"config": reply["config"], "state": reply["state"]}


async def _upload(store: Store, name: str, request: Json, file: IO[bytes]) -> None:
    subject = (await store.api(f"STREAM.RESTORE.{name}", request))["deliver_subject"]
    while True:
        chunk = await asyncio.to_thread(file.read, _CHUNK_BYTES)
        try:
            answer = (await store.connection.request(subject, chunk, _PATIENCE)).data
        except nats.errors.Error as error:
            raise FourfoldError.of("unavailable", f"The restore of {name} stalled. Run it again.") from error
        if refusal := answer.decode() if chunk else orjson.loads(answer).get("error", {}).get("description"):
            raise FourfoldError.of("unavailable", f"JetStream could not restore {name}: {refusal}")
        if not chunk:
            return


async def _drop_keys_ahead(store: Store, after: int) -> None:
    """The log will use those commits' sequences again, for other turns."""
    end = await last_seq(store, LOG)
    while entry := await store.next(KEYS, subjects.outcome("*.*.*.*", "*"), after):
        if Outcome.model_validate_json(entry.data).seq > end:
            await store.delete(KEYS, entry.seq)
        after = entry.seq
