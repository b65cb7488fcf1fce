"""The writer of users' memory logs.

Work done for a session checks that the session is still there after it has read the memory, and commits on what it
read. Erasure removes the session and then appends to the memory log, so no such work can outlast it.
"""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from datetime import UTC, datetime
from itertools import chain

from cachetools import LRUCache

from fourfold.adapters.jetstream import branches
from fourfold.adapters.jetstream.bus import Bus
from fourfold.adapters.jetstream.memories import MemoryHead, MemoryLog
from fourfold.adapters.jetstream.sessions import Head, Sessions
from fourfold.adapters.jetstream.store import GoneError
from fourfold.adapters.jetstream.transcript import beginning_of, messages_after
from fourfold.core.offload import offload
from fourfold.core.window.content import leaves
from fourfold.core.window.intake import blocks_of
from fourfold.core.window.speakers import said_in
from fourfold.core.write.memory import records
from fourfold.core.write.memory.authors import change_without
from fourfold.core.write.memory.files import Tree
from fourfold.core.write.memory.state import command_id
from fourfold_schemas import subjects
from fourfold_schemas.base import Json
from fourfold_schemas.blocks import CallBlock
from fourfold_schemas.branches import FollowBranch, Forked
from fourfold_schemas.documents import CatchUp
from fourfold_schemas.errors import FourfoldError
from fourfold_schemas.log import State
from fourfold_schemas.memory import (
    Change,
    CommitFacts,
    ExtractFacts,
    Memory,
    MemoryList,
    Record,
    Remember,
    Request,
    Retract,
    RunMemoryTool,
    Source,
    ToolResult,
)
from fourfold_schemas.numbers import Numbers
from fourfold_schemas.subjects import Key
from fourfold_schemas.window import Answer, Part

NO_USER = "Memory is not available: this conversation has no user to keep it for. Carry on without it."
_INDEX_EVERY = 64
"""The next turn indexes what it finds missing. A bulk load must not leave it more than this."""
_OVER = ToolResult(content="The turn is over, so nothing was written.", is_error=True)
_DONE = ToolResult(content="This command has already run. View the path to see the result.")


class Memories:
    def __init__(self, bus: Bus, sessions: Sessions, log: MemoryLog, *, extracts: bool) -> None:
        """It `extracts` facts from what people write only if there is a model to read it."""
        self._bus, self._sessions, self._log, self._extracts = bus, sessions, log, extracts
        self._noticed: LRUCache[str, tuple[int, datetime]] = LRUCache(4096)
        """The last message of each session that this process sent for extraction."""

    async def answer(self, key: Key, state: State, calls: Sequence[Part], preview: bool) -> dict[str, Answer]:
        """Run the memory tool's calls in order, each at most once. A preview writes nothing."""
        if state.setup.user is None:
            return {call.as_call.id: Answer(content=NO_USER, is_error=True) for call in calls}
        session = subjects.untoken(key.name)
        commands = {command_id(session, call.n, call.as_call.id): call.as_call.input for call in calls}

        async def step(head: MemoryHead) -> Sequence[ToolResult]:
            results, change = await self._run(head, commands, state.setup.scope, session)
            if change and not preview:
                now = (await self._sessions.head(key)).state
                if not now.open or now.cursor != state.cursor:
                    return [_OVER] * len(calls)
                await self._log.commit(head, change)
            return results

        try:
            results = await self._log.update(key.owners_memory, step)
        except FourfoldError as failure:
            if failure.error.type != "storage_full":
                raise
            results = [ToolResult(content="Storage is full, so nothing was written.", is_error=True)] * len(calls)
        return {call.as_call.id: Answer(**result.model_dump()) for call, result in zip(calls, results, strict=True)}

    async def notice(self, key: Key, state: State) -> None:
        """Called at least once while newly stored messages are in `state.pending`."""
        if not (self._extracts and state.setup.user and state.pending):
            return
        marks = [(message.n, message.at) for message in state.pending]
        known = self._noticed.get(key.path)
        new = state.pending[marks.index(known) + 1 :] if known in marks else state.pending
        if any(message.role == "user" and said_in(message) for message in new):
            task = ExtractFacts(key=key, after=new[0].n - 1, through=new[-1].n)
            await self._bus.send(task, id=f"{state.cursor}.{task.after}")
        self._noticed[key.path] = marks[-1]

    async def read_past(self, head: Head) -> None:
        """Extract from all that a session said before it had a user."""
        if self._extracts and head.state.messages:
            await self._bus.send(
                ExtractFacts(key=head.key, after=0, through=head.state.messages), id=f"{head.seq}.past"
            )

    async def follow(self, task: FollowBranch) -> Forked:
        store = self._bus.store

        async def step(head: MemoryHead) -> None:
            await self._log.commit(head, Change(lines=(await branches.line_of(store, task.key),)))
            await branches.keep_followed(store, task.key)

        await self._log.update(task.key.owners_memory, step)
        return Forked()

    async def withdraw(self, session: Head, numbers: Numbers) -> None:
        """Take out what only these messages stated or wrote. An older value may be current again."""

        async def step(head: MemoryHead) -> None:
            before = head.stored.records
            after = records.records_without(before, (await self.sources_of(session, numbers, head)).__contains__)
            changed = [
                after.get(address) or record.model_copy(update={"values": ()})
                for address, record in before.items()
                if after.get(address) is not record
            ]
            name = subjects.untoken(session.key.name)
            wrote = any(author == name for file in head.stored.files.values() for author, _ in file.authors)
            lines = await self._lines_from(session, numbers) if wrote else set()
            change = change_without(head.stored.files, lambda author, line: author == name and line in lines)
            # It is committed even if it is empty, so that a late fact loses to it.
            await self._log.commit(head, change.model_copy(update={"records": tuple(changed)}))

        if session.key.owner.startswith("u"):
            await self._log.update(session.key.owners_memory, step)

    async def _lines_from(self, session: Head, numbers: Numbers) -> set[str]:
        """The lines that only these messages gave to the memory tool."""
        given: dict[bool, set[str]] = {True: set(), False: set()}
        async for message in messages_after(self._sessions, session.key, 0):
            texts = (leaves(call.input) for call in CallBlock.among(blocks_of(message)) if call.name == "memory")
            given[numbers.has(message.n)].update(line for text in chain(*texts) for line in text.split("\n"))
        return given[True] - given[False]

    async def sources_of(self, session: Head, gone: Numbers, memory: MemoryHead) -> set[Source]:
        """A caller's record names a turn and no message, so it goes with any message of that turn."""
        name, found = subjects.untoken(session.key.name), set()
        values = (value for record in memory.stored.records.values() for value in record.values)
        for source in [source for value in values for source in value.sources if source.session == name]:
            numbers = [source.message or 0]
            if not source.message and (turn := await beginning_of(self._sessions, session, source.turn_id or "")):
                numbers = [message.n for message in turn[1].messages]
            found |= {source} if any(map(gone.has, numbers)) else set()
        return found

    async def remember(self, task: Remember) -> Memory:
        statement = task.statement

        async def decide(head: MemoryHead, now: datetime) -> tuple[list[Record], Memory]:
            if statement.session:
                session = task.key.model_copy(update={"kind": "session", "name": subjects.token(statement.session)})
                if not (await self._sessions.head(session)).state.turns:
                    raise FourfoldError.of("not_found", "This user has no such session.", "session")
            return records.declare(head.stored.records, task.name, statement, now)

        return await self._once(task, (statement.scope, task.name), decide)

    async def retract(self, task: Retract) -> Memory:
        async def decide(head: MemoryHead, now: datetime) -> tuple[list[Record], Memory]:
            record = records.retract(records.existing(head.stored.records, task.scope, task.name), now)
            return [record], records.described(record, now)

        return await self._once(task, (task.scope, task.name), decide)

    async def run_tool(self, task: RunMemoryTool) -> ToolResult:
        async def step(head: MemoryHead) -> ToolResult:
            _check_basis(head, task)
            results, change = await self._run(head, {task.id: task.call.input}, task.call.scope, None)
            if change:
                await self._log.commit(head, change)
            return results[0]

        return await self._log.update(task.key, step)

    async def learn(self, task: CommitFacts) -> MemoryList:
        id = command_id(subjects.untoken(task.key.name), task.seq, task.facts)

        async def step(head: MemoryHead) -> MemoryList:
            if not await self._sessions.log.get(task.key, task.seq):
                raise GoneError
            if id in head.stored.applied:
                return MemoryList()
            if task.revision not in (None, head.stored.revision):
                raise FourfoldError.of("conflict", "The records changed while the model was reading.")
            now, gone = datetime.now(UTC), (await self._sessions.head(task.key)).state.withdrawn
            facts = [fact for fact in task.facts if not gone.has(fact.source.message or 0)]
            if changed := await offload(head.size, records.learn, head.stored.records, facts, now):
                await self._log.commit(head, Change(records=tuple(changed), replies={id: {}}))
            return MemoryList(memories=tuple(records.described(record, now) for record in changed if record.values))

        return await self._log.update(task.key.owners_memory, step)

    async def _once(
        self,
        task: Request,
        address: records.Address,
        decide: Callable[[MemoryHead, datetime], Awaitable[tuple[list[Record], Memory]]],
    ) -> Memory:
        async def step(head: MemoryHead) -> Memory:
            _check_basis(head, task)
            now = datetime.now(UTC)
            if task.id in head.stored.applied:
                if told := await self._log.reply(head, task.id):
                    return Memory.model_validate(told)
                return records.described(records.existing(head.stored.records, *address), now)
            changed, reply = await decide(head, now)
            replies = {task.id: reply.model_dump(mode="json")}
            await self._log.commit(head, Change(records=tuple(changed), replies=replies))
            if len(head.stored.applied) % _INDEX_EVERY == _INDEX_EVERY - 1:
                await self._bus.send(CatchUp(key=task.key))
            return reply

        return await self._log.update(task.key, step)

    async def _run(
        self, head: MemoryHead, commands: Mapping[str, Json], scope: str | None, session: str | None
    ) -> tuple[list[ToolResult], Change | None]:
        """The results, and what to commit unless the new commands only look.

        A refusal is committed too: on a redelivery, the same command might otherwise succeed unseen.
        """
        tree, results, replies = Tree(head.stored.files, scope, session, datetime.now(UTC)), [], {}
        for id, command in commands.items():
            if id in head.stored.applied:
                told = await self._log.reply(head, id)
                results.append(ToolResult.model_validate(told) if told else _DONE)
            else:
                results.append(await offload(head.size // 16 + len(str(command)), tree.run, command))
                replies[id] = results[-1].model_dump()
        if all(commands[id].get("command") == "view" for id in replies):
            return results, None
        return results, tree.change().model_copy(update={"replies": replies})

    def forget(self, tenant: str, owner: str) -> None:
        for path in [path for path in self._noticed if path.startswith(f"{tenant}.{owner}.")]:
            del self._noticed[path]


def _check_basis(head: MemoryHead, task: Request) -> None:
    if head.stored.erased > task.basis:
        raise GoneError
