"""A reply on its way to whoever waits for it."""

from dataclasses import dataclass
from typing import TypeVar

from pydantic import BaseModel
from pydantic_core import from_json, to_json

from fourfold.core.offload import offload
from fourfold.core.text.json_writer import write_json
from fourfold_schemas.base import Json
from fourfold_schemas.errors import ErrorReply, FourfoldError
from fourfold_schemas.turns import Reply

R = TypeVar("R", bound=BaseModel)


@dataclass(frozen=True)
class Response:
    """With the HTTP status that fits it. One that stays in its process is encoded only if someone needs its bytes."""

    status: int
    content: bytes | BaseModel

    @classmethod
    def of(cls, reply: BaseModel) -> "Response":
        return cls(reply.error.status if isinstance(reply, ErrorReply) else 200, reply)

    @property
    def body(self) -> bytes:
        if isinstance(reply := self.content, Reply):
            fields = reply.model_copy(update={"request": {}}).model_dump(mode="json")
            return write_json(fields | {"request": reply.request})
        return reply if isinstance(reply, bytes) else to_json(reply)

    def parsed(self, kind: type[R]) -> R:
        if self.status != 200:
            raise FourfoldError(ErrorReply.model_validate_json(self.body).error)
        return kind.model_validate_json(self.body)

    async def window(self) -> Json:
        """A turn's request. It may share its blocks with a cached state, so nothing in it may be changed."""
        if self.status == 200 and isinstance(data := self.content, bytes):
            return dict((await offload(len(data) // 8, from_json, data))["request"])
        return (self.content if isinstance(self.content, Reply) else self.parsed(Reply)).request
