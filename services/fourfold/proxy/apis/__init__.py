"""The providers' APIs that Fourfold stands in for, a module each. The rest of `proxy` serves them all alike."""

import re

from fourfold.proxy.apis.base import Api
from fourfold.proxy.apis.chat import ChatApi
from fourfold.proxy.apis.messages import MessagesApi
from fourfold.proxy.apis.responses import ResponsesApi
from fourfold_schemas.errors import FourfoldError

MESSAGES, CHAT, RESPONSES = APIS = MessagesApi(), ChatApi(), ResponsesApi()
_ENDING = re.compile(rf"({'|'.join(api.path for api in APIS)})(/count_tokens)?/?$")
_NATIVE = re.compile(r"/v1/(?!v1/|messages|chat/|responses|/)")


def api_at(path: str) -> Api | None:
    """The API that a request to this path speaks, even if its base URL is wrong."""
    if ending := None if _NATIVE.match(path) else _ENDING.search(path):
        return next(api for api in APIS if api.path == ending[1])
    return next((api for api in APIS if path.startswith(f"/v1{api.path}/")), None)


def check_base_path(api: Api, path: str) -> None:
    """SDKs differ on whether `/v1` belongs to the base URL, so the mistake is a common one."""
    if (ending := _ENDING.search(path)) and (base := path[: ending.start()]) != "/v1":
        remedy = (
            "Add /v1 to the end of the client's base URL."
            if not base
            else "Take /v1 off the end of the client's base URL, since this client adds it."
            if base == "/v1/v1"
            else "The client's base URL is the gateway's address, with /v1 for OpenAI's SDKs and no other path."
        )
        raise FourfoldError.of("not_found", f"The {api.name} API is at /v1{api.path}. {remedy}")
