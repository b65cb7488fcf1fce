"""Ways to make the request before each recorded reply of an agent."""

import uuid
from collections.abc import Callable, Iterator
from itertools import pairwise

from benchmarks.quality.reading import size
from fourfold.client import Client
from fourfold_schemas.base import Json
from tests.support.offline import Offline

Method = Callable[[Json, int], Iterator[Json]]
"""A transcript and a budget give one request for each of its `replies`."""


def fresh_id() -> str:
    return uuid.uuid4().hex


def replies(transcript: Json) -> list[int]:
    """The positions at which the agent had to ask for a window."""
    roles = pairwise(message["role"] for message in transcript["messages"])
    return [at for at, pair in enumerate(roles, 1) if pair == ("user", "assistant")]


def setup_of(transcript: Json) -> Json:
    return {field: transcript[field] for field in ("system", "tools") if transcript.get(field)}


def _turns(transcript: Json, budget: int) -> Iterator[Json]:
    setup = setup_of(transcript) | {"policy": {"budget": budget, "token_scale": 1.0}}
    for start, end in pairwise([0, *replies(transcript)]):
        yield {"messages": transcript["messages"][start:end]} | ({} if start else setup)


def in_process(transcript: Json, budget: int) -> Iterator[Json]:
    """Fourfold's core alone. It has no index, so nothing is recalled by search."""
    session = Offline()
    return (session.turn(**turn).request for turn in _turns(transcript, budget))


def through(client: Client) -> Method:
    def play(transcript: Json, budget: int) -> Iterator[Json]:
        session = fresh_id()
        return (client.turn(session, **turn).request for turn in _turns(transcript, budget))

    return play


def trimmed(transcript: Json, budget: int) -> Iterator[Json]:
    """LangChain's `trim_messages`, keeping the prompt and the opening request, with our token counts."""
    from langchain_core.messages import AIMessage, HumanMessage, trim_messages

    setup, messages = setup_of(transcript), transcript["messages"]
    sizes = [size({"messages": [message]}) for message in messages]
    kinds = [AIMessage if message["role"] == "assistant" else HumanMessage for message in messages]
    stand_ins = [kind(str(at)) for at, kind in enumerate(kinds)]
    for end in replies(transcript):
        rest = trim_messages(
            stand_ins[1:end],
            max_tokens=max(0, budget - size(setup | {"messages": messages[:1]})),
            token_counter=lambda chosen: sum(sizes[int(message.content)] for message in chosen),
            start_on="ai",
        )
        yield setup | {"messages": messages[:1] + [messages[int(message.content)] for message in rest]}
