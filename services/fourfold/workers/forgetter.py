"""Finding what a person's "forget that" is about. It runs beside the isolator, since it needs a model."""

import logging

from fourfold import telemetry
from fourfold.adapters.jetstream.branches import beside
from fourfold.adapters.jetstream.bus import Bus
from fourfold.adapters.jetstream.sessions import Sessions
from fourfold.adapters.jetstream.transcript import message_at
from fourfold.core.ports import Model, ModelError
from fourfold.core.window.speakers import said_in
from fourfold.core.write.memory.forgetting import RECENT, SYSTEM, ChosenMessages, Offered, chosen, prompt_for
from fourfold_schemas.errors import FourfoldError
from fourfold_schemas.forgetting import FindForgotten, FindMessages, Forget, FoundMessages, MessageWords

logger = logging.getLogger(__name__)


class Forgetter:
    def __init__(self, bus: Bus, sessions: Sessions, model: Model | None) -> None:
        self._bus, self._sessions, self._model = bus, sessions, model

    async def find(self, task: FindForgotten) -> None:
        """While the model or the index is away, what is known already is forgotten, and the task is tried again."""
        request = await message_at(self._sessions, task.key, task.request.n)
        if request is None or request.at != task.at:
            return
        found: list[MessageWords] = []
        try:
            found = await self._choose(task)
        finally:
            forget = Forget(key=task.key, at=task.at, request=task.request, messages=(*task.named, *found))
            await self._bus.send(forget)

    async def _choose(self, task: FindForgotten) -> list[MessageWords]:
        if self._model is None or not (offered := await self._offered(task)):
            return []
        try:
            prompt = prompt_for(task.request, task.about, offered)
            return chosen(await self._model.structured(ChosenMessages, system=SYSTEM, prompt=prompt), offered)
        except ModelError as failure:
            if failure.reason in ("rate_limited", "unavailable", "timeout"):
                raise FourfoldError.of("unavailable", f"The model did not answer: {failure}.") from None
            logger.warning("The model chose no messages to forget (%s).", str(failure))
            telemetry.record_fallback("extraction")
        # The person was promised that it would go. Their last words are the likeliest "that".
        said = [
            one
            for name, one in offered
            if name == task.request.session and one.n < task.request.n and said_in(one) and one.role == "user"
        ]
        return (
            [] if task.named or not said else [MessageWords(session=task.request.session, n=max(one.n for one in said))]
        )

    async def _offered(self, task: FindForgotten) -> Offered:
        request, offered = task.request, []
        search = FindMessages(key=task.key, scope=task.scope, text=f"{task.about} {request.quote}".strip())
        try:
            searched = (await self._bus.call(search, FoundMessages)).messages
        except FourfoldError as failure:
            raise FourfoldError.of("unavailable", "The selector did not answer.") from failure
        recent = [MessageWords(session=request.session, n=n) for n in range(max(request.n - RECENT, 1), request.n)]
        for said in dict.fromkeys([*recent, *searched]):
            key = beside(task.key, said.session)
            withdrawn = (await self._sessions.head(key)).state.withdrawn.has(said.n)
            is_request = (said.session, said.n) == (request.session, request.n)
            if not (withdrawn or is_request) and (message := await message_at(self._sessions, key, said.n)):
                offered.append((said.session, message))
        return offered
