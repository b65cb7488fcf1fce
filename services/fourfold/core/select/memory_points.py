"""Records and memory files as points, and their search. The index only nominates: the log says what is true."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, count

from fourfold.core.ports import Index, Where
from fourfold.core.select.indexing import IndexUpdate
from fourfold.core.select.labels import key, source_label
from fourfold.core.select.matches import FAIR_COSINE, UNRELATED_COSINE, leads
from fourfold.core.select.payloads import MemoryPayload, payloads_of
from fourfold.core.select.pieces import Piece, point_id
from fourfold.core.select.query import Query
from fourfold.core.select.retrieval import Retriever
from fourfold.core.text.chunks import chunks
from fourfold.core.text.credentials import redacted, redacted_value
from fourfold.core.text.keywords import terms
from fourfold_schemas.memory import MemoryCommit, Record
from fourfold_schemas.subjects import Key

DEPTH = 40
CHUNK_TOKENS = 150
_USUAL_TERMS = 15
_EMBEDDED_CHUNKS = 64
"""The rest of a long file is found by keywords alone."""
_PROBE = 32


@dataclass(frozen=True, slots=True)
class Match:
    payload: MemoryPayload
    score: float
    strong: bool


def passages_of(text: str) -> list[str]:
    """A file from before credentials were kept out may still hold one."""
    text = redacted(text)
    return [text[chunk.start : chunk.end] for chunk in chunks(text, CHUNK_TOKENS)]


def updates_of(log: Key, is_rebuilt: bool, data: bytes, index: Index) -> list[IndexUpdate]:
    """What a commit means for the index. Every point has the log as its source, so a tombstone removes them all."""
    commit, source = MemoryCommit.model_validate_json(data), source_label(log)
    rebuilt = commit.checkpoint if is_rebuilt else None
    changed = rebuilt or commit.change
    shelves: dict[str, list[Iterator[Piece[MemoryPayload]]]] = {}
    for record in changed.records:
        shelf = _shelf(log, record.scope, shared=record.declared and record.scope is None)
        shelves.setdefault(shelf, []).append(_record_pieces(log, record))
    files = {(file.scope, file.path): file.text or "" for file in changed.files}
    for (scope, path), text in (dict.fromkeys(commit.change.deleted, "") | files).items():
        shelves.setdefault(_shelf(log, scope), []).append(_file_pieces(log, scope, path, text, index))
    kept = [IndexUpdate(source, False, shelf, chain(*pieces), _USUAL_TERMS) for shelf, pieces in shelves.items()]
    return [IndexUpdate(source, replaces=True), *kept] if rebuilt else kept


def search(
    retriever: Retriever, log: Key, scope: str | None, query: Query, among: Sequence[int] | None = None
) -> list[Match]:
    """Best first, without those that have nothing to do with the query."""
    index, where = retriever.index, Where("shelf", (_shelf(log, scope), _shelf(log, None, shared=True)))
    vector = query.vector(retriever.embedder)
    cosines, judge = retriever.nearest(where, vector, DEPTH, among), retriever.judge(query, vector)
    by_words = index.matching(where, keywords, DEPTH, among) if (keywords := query.keywords()) else {}
    near, worded = leads(cosines, DEPTH), leads(by_words, DEPTH)
    related = by_words.keys() | {point for point, cosine in cosines.items() if cosine >= UNRELATED_COSINE}
    scores = {point: round(near.get(point, 0) + worded.get(point, 0), 4) for point in related}
    payloads = payloads_of(index, MemoryPayload, related)
    found: list[Match] = []
    for point in sorted(payloads, key=lambda point: (-scores[point], point)):
        payload, cosine = payloads[point], cosines.get(point, 0)
        if "text" in payload:
            # A record is short and cheap, so the best one needs less evidence to claim its room.
            best = not found and "key" in payload and (cosine >= FAIR_COSINE or point in by_words)
            found.append(Match(payload, scores[point], best or judge.is_strong(payload["text"], cosine)))
    return found


def record_point(log: Key, record: Record) -> int:
    return point_id(key(log.path, "record", record.scope, record.key), 0)


def _shelf(log: Key, scope: str | None, shared: bool = False) -> str:
    return key(log.path, "shared" if shared else "scope", scope)


def _blank(point: int) -> Piece[MemoryPayload]:
    """It overwrites a point with one that says nothing and matches nothing."""
    return Piece(point, {}, [], "")


def _record_pieces(log: Key, record: Record) -> Iterator[Piece[MemoryPayload]]:
    if not record.values or record.values[-1].retracted_at:
        yield _blank(record_point(log, record))
        return
    text = f"{record.key.replace('_', ' ')}: {redacted_value(record.key, record.values[-1].text)}"
    payload = MemoryPayload(key=record.key, scope=record.scope, text=text)
    yield Piece(record_point(log, record), payload, terms(text), f"My {text}")  # People ask in the first person.


def _file_pieces(log: Key, scope: str | None, path: str, text: str, index: Index) -> Iterator[Piece[MemoryPayload]]:
    """Only what differs from the index, so that an edit costs a few embeddings and not the file's."""
    first, passages = point_id(key(log.path, "file", scope, path), 0), passages_of(text)
    indexed: dict[int, MemoryPayload] = {}
    for start in count(first, _PROBE):
        indexed |= payloads_of(index, MemoryPayload, range(start, start + _PROBE))
        if start + _PROBE - 1 not in indexed:
            break
    for part, passage in enumerate(passages):
        if indexed.get(first + part, {}).get("text") != passage:
            titled = f"{path.replace('_', ' ')}\n{passage}"
            meaning = titled if part < _EMBEDDED_CHUNKS else ""
            yield Piece(first + part, {"path": path, "text": passage}, terms(titled), meaning)
    yield from (_blank(point) for point, old in indexed.items() if point >= first + len(passages) and "text" in old)
