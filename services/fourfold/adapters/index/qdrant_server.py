"""The shared index: a Qdrant server, through qdrant-client."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, cast
from uuid import UUID

import numpy as np
from qdrant_client import QdrantClient, models
from qdrant_client.common.client_exceptions import QdrantException
from qdrant_client.http.exceptions import ApiException

from fourfold.core.ports import LABELS, Floats, IndexUnavailable, Payload, Point, Scores, Where

TIMEOUT_SECONDS = 5


class ServerIndex:
    """Makes its collection on first use, and checks again after any failure, so a dropped collection comes back."""

    def __init__(self, client: QdrantClient, name: str, dimensions: int) -> None:
        self._client, self._name, self._dimensions, self._provisioned = client, name, dimensions, False

    @classmethod
    def at(cls, url: str, api_key: str | None, name: str, dimensions: int) -> "ServerIndex":
        # Left to itself, the client sends a URL without a port to 6333, whatever its scheme.
        client = QdrantClient(url=url, port=None, api_key=api_key, timeout=TIMEOUT_SECONDS, check_compatibility=False)
        return cls(client, name, dimensions)

    def upsert(self, points: Sequence[Point]) -> None:
        with self._using() as client:
            client.upsert(self._name, [_point(point) for point in points])

    def delete(self, where: Where) -> None:
        with self._using() as client:
            client.delete(self._name, models.FilterSelector(filter=_filter(where)))

    def remove(self, ids: Collection[int]) -> None:
        with self._using() as client:
            client.delete(self._name, models.PointIdsList(points=[str(UUID(int=each)) for each in ids]))

    def nearest(self, where: Where, vector: Floats, limit: int, among: Collection[int] | None = None) -> Scores:
        return self._query(vector.tolist(), "meaning", _filter(where, among), limit, None)

    def matching(
        self, where: Where, keywords: Mapping[int, float], limit: int, among: Collection[int] | None = None
    ) -> Scores:
        rarity = models.SearchParams(idf=models.IdfCorpusParams(corpus=_filter(where)))
        return self._query(_sparse(keywords), "words", _filter(where, among), limit, rarity)

    def payloads(self, ids: Collection[int]) -> dict[int, Payload]:
        with self._using() as client:
            records = client.retrieve(self._name, [str(UUID(int=each)) for each in ids])
        return {UUID(str(record.id)).int: record.payload or {} for record in records}

    def vectors(self, ids: Collection[int]) -> dict[int, Floats]:
        with self._using() as client:
            names = [str(UUID(int=each)) for each in ids]
            records = client.retrieve(self._name, names, with_payload=False, with_vectors=["meaning"])
        found = {UUID(str(record.id)).int: cast(Any, record.vector or {}).get("meaning") for record in records}
        return {id: np.array(vector, np.float32) for id, vector in found.items() if vector}

    def scrub(self, owner: str) -> None:
        with self._using() as client:
            for other in client.get_collections().collections:
                if other.name != self._name and other.name.startswith("fourfold-v"):
                    client.delete(other.name, models.FilterSelector(filter=_filter(Where("owner", (owner,)))))

    def flush(self) -> None:
        """The server has already logged each write that it acknowledged."""

    def close(self) -> None:
        self._client.close()

    @contextmanager
    def _using(self) -> Iterator[QdrantClient]:
        try:
            if not self._provisioned:
                self._provision()
                self._provisioned = True
            yield self._client
        except (ApiException, QdrantException) as error:
            self._provisioned = False
            status = getattr(error, "status_code", None)
            problem = f"answered {status}" if status else "did not answer"
            raise IndexUnavailable(f"Qdrant {problem}. Check FOURFOLD_QDRANT_URL and its API key.") from error

    def _provision(self) -> None:
        if not self._client.collection_exists(self._name):
            vectors = models.VectorParams(
                size=self._dimensions, distance=models.Distance.DOT, datatype=models.Datatype.FLOAT16
            )
            self._client.create_collection(
                self._name,
                vectors_config={"meaning": vectors},
                sparse_vectors_config={"words": models.SparseVectorParams(modifier=models.Modifier.IDF)},
                hnsw_config=models.HnswConfigDiff(m=0, payload_m=16),  # A graph for each shelf: no search spans all.
            )
        for label in LABELS:
            schema = models.KeywordIndexParams(type=models.KeywordIndexType.KEYWORD, is_tenant=label == "shelf")
            self._client.create_payload_index(self._name, label, schema)

    def _query(
        self, query: Any, using: str, only: models.Filter, limit: int, params: models.SearchParams | None
    ) -> Scores:
        with self._using() as client:
            found = client.query_points(
                self._name, query, using, query_filter=only, search_params=params, limit=limit, with_payload=False
            )
        return {UUID(str(point.id)).int: point.score for point in found.points}


def _sparse(keywords: Mapping[int, float]) -> models.SparseVector:
    return models.SparseVector(indices=list(keywords), values=list(keywords.values()))


def _point(point: Point) -> models.PointStruct:
    vectors: dict[str, Any] = {"words": _sparse(point.keywords)} if point.keywords else {}
    if point.vector is not None:
        vectors["meaning"] = point.vector.tolist()
    return models.PointStruct(id=str(UUID(int=point.id)), vector=vectors, payload=point.stored())


def _filter(where: Where, among: Collection[int] | None = None) -> models.Filter:
    must: list[Any] = [models.FieldCondition(key=where.by, match=models.MatchAny(any=list(where.keys)))]
    must += [models.FieldCondition(key="facets", match=models.MatchAny(any=list(group))) for group in where.facets]
    if among is not None:
        must.append(models.HasIdCondition(has_id=[str(UUID(int=each)) for each in among]))
    if not where.branches:
        return models.Filter(must=must)
    family, source = (
        models.FieldCondition(key=label, match=models.MatchAny(any=list(keys)))
        for label, keys in (("family", where.branches), ("source", where.branches.values()))
    )
    return models.Filter(must=must, must_not=[models.Filter(must=[family], must_not=[source])])
