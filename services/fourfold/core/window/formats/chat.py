"""What the formats share in which every entry is a message with a role."""

from fourfold_schemas.base import Json, Role
from fourfold_schemas.errors import FourfoldError
from fourfold_schemas.messages import ROLES


def check_message(message: Json, path: str) -> None:
    if "role" not in message:
        hint = 'Field required. For Responses items, set format to "responses".'
        raise FourfoldError.of("invalid_request", hint, f"{path}.role")
    if "content" not in message and not message.get("tool_calls") and message["role"] != "assistant":
        raise FourfoldError.of("invalid_request", "Field required", f"{path}.content")


def read_role(message: Json) -> Role:
    return ROLES[message["role"]]
