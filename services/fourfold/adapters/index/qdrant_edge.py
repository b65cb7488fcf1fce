"""The embedded index: Qdrant Edge, in a folder that one process holds."""

import logging
import shutil
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from threading import Lock
from typing import Any, TypeVar, cast
from uuid import UUID

import numpy as np
import qdrant_edge as edge
from cachetools import TTLCache
from filelock import FileLock
from pydantic_core import to_json

from fourfold import telemetry
from fourfold.adapters.index.inventory import is_intact, take_inventory, void_inventory
from fourfold.adapters.index.payload_file import PayloadFile
from fourfold.core.ports import LABELS, Floats, IndexDamaged, IndexUnavailable, Payload, Point, Scores, Where

log = logging.getLogger(__name__)

T = TypeVar("T")

_PAGE = 2000
_READ_BYTES, _READ_SECONDS = 16 * 2**20, 120
"""A search reads hundreds of points, and a conversation's next one reads many of the same."""


class EdgeIndex:
    """Keeps no write-ahead log: after a crash it is as it was at the last flush, and catches up from our own log."""

    def __init__(self, root: Path, name: str, dimensions: int) -> None:
        """Raises `filelock.Timeout` if another process holds `root`."""
        root.mkdir(parents=True, exist_ok=True)
        self._folder_lock = FileLock(root / "lock", thread_local=False)
        self._folder_lock.acquire(blocking=False)
        self._lock, self._dirty = Lock(), False
        self._folder = root / name
        self._read: TTLCache[int, Payload] = TTLCache(_READ_BYTES, _READ_SECONDS, getsizeof=_weight)
        self._read_vectors: TTLCache[int, Floats] = TTLCache(_READ_BYTES // 16 // dimensions, _READ_SECONDS)
        try:
            for folder in root.glob("fourfold-*"):
                if folder != self._folder:  # Another model's index would keep erased text.
                    log.warning("Dropping the index %s. It is built again from the log.", folder.name)
                    shutil.rmtree(folder)
            self._shard: edge.EdgeShard | None = _open(self._folder, dimensions)
            self._payloads = PayloadFile(self._folder / "payloads.sqlite")
            take_inventory(self._folder)
        except BaseException:
            void_inventory(self._folder)
            self._folder_lock.release()
            raise

    def upsert(self, points: Sequence[Point]) -> None:
        operation = edge.UpdateOperation.upsert_points([_point(point) for point in points])
        payloads = {point.id: to_json(point.stored()) for point in points}
        with self._using() as shard:
            self._changing(payloads)
            shard.update(operation)
            self._payloads.put(payloads)

    def delete(self, where: Where) -> None:
        request = edge.ScrollRequest(limit=_PAGE, filter=_filter(where), with_payload=False, with_vector=False)
        while True:
            with self._using() as shard:
                found, _ = shard.scroll(request)
            if found:
                self.remove([cast(UUID, record.id).int for record in found])
            if len(found) < _PAGE:
                return

    def remove(self, ids: Collection[int]) -> None:
        operation = edge.UpdateOperation.delete_points([UUID(int=each) for each in ids])
        with self._using() as shard:
            self._changing(ids)
            shard.update(operation)
            self._payloads.remove(ids)

    def nearest(self, where: Where, vector: Floats, limit: int, among: Collection[int] | None = None) -> Scores:
        return self._query(edge.Query.Nearest(vector.tolist(), "meaning"), _filter(where, among), limit, None)

    def matching(
        self, where: Where, keywords: Mapping[int, float], limit: int, among: Collection[int] | None = None
    ) -> Scores:
        rarity = edge.SearchParams(idf=edge.IdfParams(_filter(where)))
        return self._query(edge.Query.Nearest(_sparse(keywords), "words"), _filter(where, among), limit, rarity)

    def payloads(self, ids: Collection[int]) -> dict[int, Payload]:
        with self._using():
            return _through(self._read, ids, self._payloads.get)

    def vectors(self, ids: Collection[int]) -> dict[int, Floats]:
        with self._using() as shard:
            return _through(self._read_vectors, ids, partial(_vectors, shard))

    def scrub(self, owner: str) -> None:
        self.flush()

    def flush(self) -> None:
        with self._using() as shard:
            if self._dirty:
                void_inventory(self._folder)  # Half a flush may hold a mark without its points.
                shard.flush()
                self._payloads.commit()
                take_inventory(self._folder)
                self._dirty = False

    def close(self) -> None:
        if self._shard is not None:
            self.flush()
            with self._using() as shard:
                shard.close()
                self._payloads.close()
                take_inventory(self._folder, closed=True)
                self._shard = None
            self._folder_lock.release()

    def _changing(self, ids: Collection[int]) -> None:
        self._dirty = True
        self._read.expire()  # `pop` passes over what has expired, and erased text must not linger.
        for id in ids:
            self._read.pop(id, None)
            self._read_vectors.pop(id, None)

    @contextmanager
    def _using(self) -> Iterator[edge.EdgeShard]:
        """Every request is well formed before it gets here, so a failure is the files' fault."""
        with self._lock:
            if self._shard is None:
                raise IndexUnavailable("The index is closed.")
            try:
                yield self._shard
            except BaseException as error:  # Edge has no exception class of its own, and may panic.
                shard, self._shard = self._shard, None
                for step in (shard.close, self._payloads.close, lambda: void_inventory(self._folder)):
                    with suppress(BaseException):
                        step()
                self._folder_lock.release()
                message = f"The embedded index failed with {type(error).__name__}, and is built again from the log."
                raise IndexDamaged(message) from error

    def _query(self, query: edge.Query, only: edge.Filter, limit: int, params: edge.SearchParams | None) -> Scores:
        with self._using() as shard:
            found = shard.query(edge.QueryRequest(limit, query=query, filter=only, params=params))
        return {cast(UUID, point.id).int: point.score for point in found}


def _weight(payload: Payload) -> int:
    return 1200 + len(payload.get("text", ""))


def _through(cache: TTLCache[int, T], ids: Collection[int], read: Callable[[list[int]], dict[int, T]]) -> dict[int, T]:
    """In the order of `ids`, so that no result depends on what was cached."""
    found = {id: value for id in ids if (value := cache.get(id)) is not None}
    if missing := [id for id in ids if id not in found]:
        cache.update(more := read(missing))
        found |= more
    return {id: found[id] for id in ids if id in found}


def _vectors(shard: edge.EdgeShard, ids: list[int]) -> dict[int, Floats]:
    records = shard.retrieve([UUID(int=each) for each in ids], False, ["meaning"])
    found = {cast(UUID, record.id).int: cast(Any, record.vector or {}).get("meaning") for record in records}
    return {id: np.array(vector, np.float32) for id, vector in found.items() if vector}


def _open(folder: Path, dimensions: int) -> edge.EdgeShard:
    if is_intact(folder):
        with suppress(BaseException):
            return edge.EdgeShard.load(str(folder))
    if folder.exists():
        log.warning("The index %s is damaged or outdated. It is built again from the log.", folder.name)
        telemetry.record_fallback("rebuild")
    shutil.rmtree(folder, ignore_errors=True)
    vectors = edge.EdgeVectorParams(
        dimensions, edge.Distance.Dot, datatype=edge.VectorStorageDatatype.Turbo8, memory=edge.Memory.Cold
    )
    config = edge.EdgeConfig(
        vectors={"meaning": vectors},
        sparse_vectors={"words": edge.EdgeSparseVectorParams(modifier=edge.Modifier.Idf)},
        max_search_threads=1,
        wal_enabled=False,
    )
    shard = edge.EdgeShard.create(str(folder), config)
    for label in LABELS:
        shard.update(edge.UpdateOperation.create_field_index(label, edge.PayloadSchemaType.Keyword))
    shard.flush()
    return shard


def _sparse(keywords: Mapping[int, float]) -> edge.SparseVector:
    return edge.SparseVector(list(keywords), list(keywords.values()))


def _point(point: Point) -> edge.Point:
    vectors: dict[str, Any] = {"words": _sparse(point.keywords)} if point.keywords else {}
    if point.vector is not None:
        vectors["meaning"] = point.vector.tolist()
    return edge.Point(
        UUID(int=point.id), vectors, {name: value for name, value in point.stored().items() if name in LABELS}
    )


def _filter(where: Where, among: Collection[int] | None = None) -> edge.Filter:
    match = edge.MatchValue(where.keys[0]) if len(where.keys) == 1 else edge.MatchAny(list(where.keys))
    must: list[Any] = [edge.FieldCondition(where.by, match=match)]
    must += [edge.FieldCondition("facets", match=edge.MatchAny(list(group))) for group in where.facets]
    if among is not None:
        must.append(edge.HasIdCondition({UUID(int=each) for each in among}))
    if not where.branches:
        return edge.Filter(must=must)
    family, source = (
        edge.FieldCondition(label, match=edge.MatchAny(list(keys)))
        for label, keys in (("family", where.branches), ("source", where.branches.values()))
    )
    return edge.Filter(must=must, must_not=[edge.Filter(must=[family], must_not=[source])])
