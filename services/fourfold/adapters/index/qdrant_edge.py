"""The embedded index: Qdrant Edge, in a folder that one process holds."""

import logging
import shutil
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from threading import Lock
from typing import Any, cast
from uuid import UUID

import qdrant_edge as edge
from filelock import FileLock

from fourfold.core.ports import LABELS, Floats, IndexUnavailable, Payload, Point, Scores, Where

log = logging.getLogger(__name__)


class EdgeIndex:
    """Keeps no write-ahead log: after a crash it is as it was at the last flush, and catches up from our own log."""

    def __init__(self, root: Path, name: str, dimensions: int) -> None:
        """Raises `filelock.Timeout` if another process holds `root`."""
        root.mkdir(parents=True, exist_ok=True)
        self._folder_lock = FileLock(root / "lock", thread_local=False)
        self._folder_lock.acquire(blocking=False)
        self._lock, self._dirty = Lock(), False
        self._flushing = root / name / "flushing"
        for folder in root.glob("fourfold-*"):
            # Another model's index would keep erased text, and half a flush may hold a mark without its points.
            if folder.name != name or self._flushing.exists():
                log.warning("Dropping the index %s. It is built again from the log.", folder.name)
                shutil.rmtree(folder)
        self._shard: edge.EdgeShard | None = _open(root / name, dimensions)

    def upsert(self, points: Sequence[Point]) -> None:
        self._update(edge.UpdateOperation.upsert_points([_point(point) for point in points]))

    def delete(self, where: Where) -> None:
        self._update(edge.UpdateOperation.delete_points_by_filter(_filter(where)))

    def remove(self, ids: Collection[int]) -> None:
        self._update(edge.UpdateOperation.delete_points([UUID(int=each) for each in ids]))

    def nearest(self, where: Where, vector: Floats, limit: int, among: Collection[int] | None = None) -> Scores:
        return self._query(edge.Query.Nearest(vector.tolist(), "meaning"), _filter(where, among), limit, None)

    def matching(
        self, where: Where, keywords: Mapping[int, float], limit: int, among: Collection[int] | None = None
    ) -> Scores:
        rarity = edge.SearchParams(idf=edge.IdfParams(_filter(where)))
        return self._query(edge.Query.Nearest(_sparse(keywords), "words"), _filter(where, among), limit, rarity)

    def payloads(self, ids: Collection[int]) -> dict[int, Payload]:
        with self._using() as shard:
            records = shard.retrieve([UUID(int=each) for each in ids], True, False)
        return {cast(UUID, record.id).int: record.payload or {} for record in records}

    def scrub(self, owner: str) -> None:
        self.flush()

    def flush(self) -> None:
        with self._using() as shard:
            if self._dirty:
                self._flushing.touch()
                shard.flush()
                self._flushing.unlink()
                self._dirty = False

    def close(self) -> None:
        if self._shard is not None:
            self.flush()
            with self._using() as shard:
                shard.close()
                self._shard = None
            self._folder_lock.release()

    @contextmanager
    def _using(self) -> Iterator[edge.EdgeShard]:
        with self._lock:
            if self._shard is None:
                raise IndexUnavailable("The index is closed.")
            try:
                yield self._shard
            except Exception as error:  # Edge has no exception class of its own.
                raise IndexUnavailable(f"The embedded index failed: {error}") from error

    def _update(self, operation: edge.UpdateOperation) -> None:
        with self._using() as shard:
            self._dirty = True
            shard.update(operation)

    def _query(self, query: edge.Query, only: edge.Filter, limit: int, params: edge.SearchParams | None) -> Scores:
        with self._using() as shard:
            found = shard.query(edge.QueryRequest(limit, query=query, filter=only, params=params))
        return {cast(UUID, point.id).int: point.score for point in found}


def _open(folder: Path, dimensions: int) -> edge.EdgeShard:
    ready = folder / "ready"
    if ready.exists():
        try:
            return edge.EdgeShard.load(str(folder))
        except Exception:
            log.warning("The index %s is damaged. It is built again from the log.", folder.name)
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
    ready.touch()
    return shard


def _sparse(keywords: Mapping[int, float]) -> edge.SparseVector:
    return edge.SparseVector(list(keywords), list(keywords.values()))


def _point(point: Point) -> edge.Point:
    vectors: dict[str, Any] = {"words": _sparse(point.keywords)} if point.keywords else {}
    if point.vector is not None:
        vectors["meaning"] = point.vector.tolist()
    return edge.Point(UUID(int=point.id), vectors, point.stored())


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
