"""Whether a question brings its labelled evidence into the window. These need the service, for its index."""

from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter
from statistics import fmean
from typing import Any

from benchmarks.quality.data import Folder
from benchmarks.quality.measures import is_faulty
from benchmarks.quality.methods import fresh_id
from benchmarks.quality.reading import offered_tools, quotes, visible
from benchmarks.quality.tally import Tally
from fourfold.client import Client
from fourfold_schemas.base import Json
from fourfold_schemas.turns import Reply

_SELECTION_ONLY = {"token_scale": 1.0, "own_tools": []}
_TOOLS, _PASSAGES, _BATCH = 5, 4, 100
_LEAST_SENTENCE = 30


class _Session:
    """Questions are previews, so none of them sees another."""

    def __init__(self, client: Client, tally: Tally, tools: list[Json] | None = None, **policy: Any) -> None:
        self.client, self.tally, self.budget, self.id = client, tally, policy["budget"], fresh_id()
        client.turn(self.id, mode="append", policy=_SELECTION_ONLY | policy, **({"tools": tools} if tools else {}))

    def ask(self, content: str | list[Json], **fields: Any) -> Reply:
        reply = self.client.turn(self.id, [{"role": "user", "content": content, **fields}], mode="preview")
        self.tally.faults["invalid or over budget"] += is_faulty(reply.request, self.budget)
        return reply


def _batches(items: list[Json]) -> Iterator[list[Json]]:
    return (items[at : at + _BATCH] for at in range(0, len(items), _BATCH))


def _history(conversation: Json) -> list[Json]:
    return [{key: value for key, value in message.items() if key != "id"} for message in conversation["messages"]]


def _recalled(conversation: Json, question: Json, request: Json) -> float:
    said, window = {message["id"]: message["content"] for message in conversation["messages"]}, visible(request)
    return fmean(quotes(window, said[id]) for id in question["evidence"])


def recall(client: Client, records: list[Json], folder: Folder, budget: int = 2000) -> Tally:
    """A whole conversation is one session."""
    tally = Tally()
    for conversation in folder.part(records):
        session, history = _Session(client, tally, budget=budget), _history(conversation)
        for batch in _batches(history):
            client.turn(session.id, batch, mode="append")
        for question in conversation["questions"]:
            reply = session.ask(question["question"], at=question.get("at", history[-1]["at"]))
            tally.share("evidence recalled", _recalled(conversation, question, reply.request))
    return tally


def memory(client: Client, records: list[Json], folder: Folder, budget: int | None = None) -> Tally:
    """Each sitting is a session of one user, and each question opens a new one, by default on the default budget."""
    tally, policy = Tally(), _SELECTION_ONLY | ({"budget": budget} if budget else {})
    for conversation in folder.part(records):
        user, history = fresh_id(), _history(conversation)
        for _, sitting in groupby(history, itemgetter("at")):
            client.turn(fresh_id(), list(sitting), mode="append", user=user)
        for question in conversation["questions"]:
            message = {"role": "user", "content": question["question"], "at": question.get("at", history[-1]["at"])}
            reply = client.turn(fresh_id(), [message], mode="preview", user=user, policy=policy)
            tally.share("evidence recalled", _recalled(conversation, question, reply.request))
            tally.faults["invalid or over budget"] += is_faulty(reply.request, reply.receipt.budget)
    return tally


def tools(client: Client, records: list[Json], folder: Folder, budget: int = 16_000) -> Tally:
    tally = Tally()
    for registry in records:
        session = _Session(client, tally, registry["tools"], budget=budget, max_tools=_TOOLS)
        for query in folder.part(registry["queries"]):
            offered = offered_tools(session.ask(query["query"]).request)
            tally.share("right tool offered", fmean(name in offered for name in query["relevant"]))
            tally.faults["too many tools"] += len(offered) > _TOOLS
    return tally


def passages(client: Client, records: list[Json], folder: Folder, budget: int = 4000) -> Tally:
    """A document counts if the window names it and quotes one of its sentences."""
    tally = Tally()
    for corpus in records:
        collection, texts = fresh_id(), {document["id"]: document["text"] for document in corpus["documents"]}
        for batch in _batches(corpus["documents"]):
            client.put_documents(collection, batch)
        session = _Session(client, tally, budget=budget, collections=[collection], max_passages=_PASSAGES)
        for query in folder.part(corpus["queries"]):
            reply = session.ask(query["query"])
            chosen, window = [passage.document for passage in reply.receipt.passages], visible(reply.request)
            shown = {id for id in chosen if id in window and _quotes_a_sentence(window, texts[id])}
            tally.share("right document shown", fmean(id in shown for id in query["relevant"]))
            tally.faults["too many passages"] += len(chosen) > _PASSAGES
    return tally


def _quotes_a_sentence(window: str, text: str) -> bool:
    return any(quotes(window, sentence) for sentence in text.split(". ") if len(sentence) > _LEAST_SENTENCE)


def reading(client: Client, records: list[Json], folder: Folder, budget: int = 1200) -> Tally:
    """The question comes with a document that is far larger than the budget."""
    tally = Tally()
    for document in folder.part(records):
        session = _Session(client, tally, budget=budget)
        source = {"type": "text", "media_type": "text/plain", "data": document["text"]}
        for question in document["questions"]:
            content = [{"type": "document", "source": source}, {"type": "text", "text": question["question"]}]
            window = visible(session.ask(content).request)
            tally.share("answer quoted", any(quotes(window, span) for span in question["spans"]))
    return tally
