"""The writer's subscribers: the inbox, and its queue of proposals and commands."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from fourfold.adapters.delivery import Consumer, Route
from fourfold.adapters.inbox import Inbox
from fourfold.adapters.streams import INBOX
from fourfold.runtime import Runtime
from fourfold.writer import documents, erasure, forks
from fourfold.writer.memory import Memories
from fourfold.writer.progress import Progress
from fourfold.writer.proposals import Proposals
from fourfold.writer.sequencer import Sequencer
from fourfold_schemas.work import CommitFinding, CommitNote, CommitTurn, FailTurn


@asynccontextmanager
async def worker(runtime: Runtime) -> AsyncIterator[list[Route[Any]]]:
    inbox, memories = Inbox(runtime.bus), Memories(runtime)
    progress = Progress(runtime, inbox, memories)
    sequencer = Sequencer(runtime, inbox, progress)
    proposals = Proposals(runtime, sequencer, progress)
    async with Consumer(runtime.broker, runtime.settings, INBOX, "writer", sequencer.wake) as consumer:
        runtime.consumers.append(consumer)
        yield [
            Route(CommitTurn, proposals.window),
            Route(FailTurn, proposals.failure),
            Route(CommitFinding, proposals.finding),
            Route(CommitNote, proposals.note),
            *memories.routes,
            *documents.routes(runtime),
            *erasure.routes(runtime),
            *forks.routes(runtime),
        ]
