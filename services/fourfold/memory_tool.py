"""Anthropic's memory tool for the SDK's `tool_runner`, with its files kept in Fourfold."""

from anthropic.tools import BetaAbstractMemoryTool, BetaAsyncAbstractMemoryTool, ToolError
from anthropic.types.beta import BetaCacheControlEphemeralParam
from pydantic import BaseModel

from fourfold.client import AsyncClient, Client, FourfoldError
from fourfold_schemas.memory import ToolResult

__all__ = ["AsyncMemoryTool", "MemoryTool"]


class MemoryTool(BetaAbstractMemoryTool):
    """One user's files, in one scope: `tool_runner(..., tools=[MemoryTool(Client(), "cust-42")])`."""

    def __init__(
        self,
        client: Client,
        user: str,
        *,
        scope: str | None = None,
        cache_control: BetaCacheControlEphemeralParam | None = None,
    ) -> None:
        super().__init__(cache_control=cache_control)
        self._client, self._user, self._scope = client, user, scope

    def call(self, input: object) -> str:
        try:
            return _content(self._client.memory_tool(self._user, _plain(input), scope=self._scope))
        except FourfoldError as failure:
            raise ToolError(f"The memory store failed. {failure.error.message}") from failure

    def execute(self, command: BaseModel) -> str:
        return self.call(command)

    view = create = str_replace = insert = delete = rename = execute


class AsyncMemoryTool(BetaAsyncAbstractMemoryTool):
    """The same for `AsyncAnthropic`."""

    def __init__(
        self,
        client: AsyncClient,
        user: str,
        *,
        scope: str | None = None,
        cache_control: BetaCacheControlEphemeralParam | None = None,
    ) -> None:
        super().__init__(cache_control=cache_control)
        self._client, self._user, self._scope = client, user, scope

    async def call(self, input: object) -> str:
        try:
            return _content(await self._client.memory_tool(self._user, _plain(input), scope=self._scope))
        except FourfoldError as failure:
            raise ToolError(f"The memory store failed. {failure.error.message}") from failure

    async def execute(self, command: BaseModel) -> str:
        return await self.call(command)

    view = create = str_replace = insert = delete = rename = execute


def _plain(input: object) -> object:
    return input.model_dump(exclude_unset=True) if isinstance(input, BaseModel) else input


def _content(result: ToolResult) -> str:
    if result.is_error:
        raise ToolError(result.content)
    return result.content
