"""A person's "forget that": the messages leave windows, recall and memory. The transcript keeps them."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial

from fourfold.adapters.jetstream.branches import beside
from fourfold.adapters.jetstream.bus import Bus
from fourfold.adapters.jetstream.memories import MemoryHead, MemoryLog
from fourfold.adapters.jetstream.sessions import Head, Sessions
from fourfold.adapters.jetstream.transcript import message_at, messages_after
from fourfold.core.write.erasure.wording import Wording
from fourfold.core.write.memory.authors import change_without
from fourfold.core.write.memory.forgetting import REPLY, retractions, text_of, withdrawal_for
from fourfold.workers.writer.withdrawals import Withdrawals
from fourfold_schemas.documents import CatchUp
from fourfold_schemas.forgetting import Forget
from fourfold_schemas.log import Withdrawn
from fourfold_schemas.subjects import Key, untoken


@dataclass(frozen=True)
class Forgetting:
    bus: Bus
    sessions: Sessions
    memory: MemoryLog
    withdrawals: Withdrawals

    async def forget(self, task: Forget) -> None:
        request = await message_at(self.sessions, task.key, task.request.n)
        if request is None or request.at != task.at:
            return
        quotes: dict[tuple[Key, int], list[str]] = defaultdict(list)
        words, requests = list[str](), set[tuple[Key, int]]()
        for said in (*task.messages, task.request):
            key = beside(task.key, said.session)
            if message := await message_at(self.sessions, key, said.n):
                places = [(holder, said.n) for holder in (key, *await self.withdrawals.copies(key, message))]
                words += [] if said is task.request else [said.quote or text_of(message)]
                requests.update(places if said is task.request else ())
                for place in places:
                    quotes[place].append(said.quote)
        wording = Wording.of(words)
        for (key, n), said_there in quotes.items():
            event = partial(self._event, n, said_there, wording, (key, n) in requests)
            await self.withdrawals.withdraw(key, event, urgent=False)
        stated = {(untoken(key.name), n): found for (key, n), found in quotes.items() if (key, n) not in requests}

        async def step(head: MemoryHead) -> None:
            changed = retractions(head.stored.records, stated, datetime.now(UTC))
            change = change_without(head.stored.files, lambda _, line: wording.is_stated(line))
            # It is committed even if it is empty, so that a late fact loses to it.
            await self.memory.commit(head, change.model_copy(update={"records": tuple(changed)}))

        await self.memory.update(task.key.owners_memory, step)
        await self.bus.send(CatchUp(key=task.key))

    async def _event(self, n: int, quotes: list[str], wording: Wording, is_request: bool, head: Head) -> Withdrawn:
        messages = []
        async for message in messages_after(self.sessions, head.key, n - 1):
            messages.append(message)
            if len(messages) > REPLY:
                break
        return withdrawal_for(messages, [*dict.fromkeys(quotes)], wording, head.state, is_request=is_request)
