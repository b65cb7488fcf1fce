"""A search of a user's history that is no part of a turn."""

from fourfold.adapters.jetstream.log import LogStream
from fourfold.adapters.jetstream.streams import LOG
from fourfold.core.ports import IndexUnavailable
from fourfold.core.select.labels import history_shelf, source_label
from fourfold.core.select.removal import messages_about
from fourfold.core.write.memory.forgetting import SEARCHED
from fourfold.workers.selector.engine import Engine
from fourfold.workers.selector.projection import Projection
from fourfold_schemas import subjects
from fourfold_schemas.errors import ErrorReply, FourfoldError
from fourfold_schemas.forgetting import FindMessages, FoundMessages, MessageWords
from fourfold_schemas.subjects import Key


async def find_messages(
    log: LogStream, engine: Engine, projection: Projection, task: FindMessages
) -> FoundMessages | ErrorReply:
    key = task.key
    try:
        await projection.catch_up(key.tenant, key.owner)
        shelf, retriever = history_shelf(key, task.scope), await engine.retriever()
        found = await engine.ask(messages_about, retriever, shelf, task.text, SEARCHED)
    except IndexUnavailable as error:
        return ErrorReply(error=FourfoldError.of("unavailable", str(error)).error)
    logs = map(Key.parse, await log.store.subjects(LOG, subjects.log(f"{key.tenant}.{key.owner}.session.*")))
    names = {source_label(one): subjects.untoken(one.name) for one in logs}
    return FoundMessages(
        messages=tuple(MessageWords(session=names[source], n=n) for source, n in found if source in names)
    )
