"""What the Messages API refuses in content that is not plain text, written from its documents and SDK.

Like the rest of the stand-in, it shares no logic with Fourfold's own window code.
"""

import base64
import io

from PIL import Image
from pypdf import PdfReader

from tests.support.anthropic_thinking import blocks, version

TAB_TOOLS = ("new_tab", "list_tabs", "switch_tab", "close_tab")
SERVER_CALLS = ("server_tool_use", "mcp_tool_use")


def is_on_bedrock(model):
    return "anthropic.claude" in (model or "")


def is_server_result(block):
    return block["type"].endswith("_tool_result")


def nested(content):
    for block in blocks(content):
        yield block
        if block.get("type") in ("tool_result", "search_result") and isinstance(block.get("content"), list):
            yield from nested(block["content"])


def all_blocks(request):
    return [block for message in request["messages"] for block in nested(message["content"])]


def content_problems(request):
    for check in (_system, _server_calls, _results, _citations, _media):
        yield from check(request)


def _system(request):
    messages = request["messages"]
    for at, message in enumerate(messages):
        kinds = {block["type"] for block in blocks(message["content"])}
        if message["role"] != "system":
            if kinds & {"tool_addition", "tool_removal"}:
                yield f"messages.{at}: a tool change belongs in a system message"
            continue
        if version(request.get("model"))[1] < (4, 8):
            yield f"messages.{at}: role 'system' is not supported on this model"
        if message.get("clear_at") == "next_user_message" and any(
            "cache_control" in b for b in nested(message["content"])
        ):
            yield f"messages.{at}: cache_control is not permitted on a turn-scoped system message"
        before = next((m for m in reversed(messages[:at]) if m["role"] != "system"), None)
        after = next((m["role"] for m in messages[at:] if m["role"] != "system"), "assistant")
        paused = before and kinds == {"text"} and is_server_result(blocks(before["content"])[-1])
        if kinds and not (before and (before["role"] == "user" or paused) and after == "assistant"):
            yield f"messages.{at}: a system message goes after the user, and before the assistant or the end"


def _server_calls(request):
    waiting, made = set(), set()
    for at, message in enumerate(request["messages"]):
        for block in blocks(message["content"]):
            if block["type"] in SERVER_CALLS:
                waiting.add(block["id"])
            elif is_server_result(block):
                if block["tool_use_id"] not in waiting:
                    yield f"messages.{at}: {block['type']} has no server call before it"
                waiting.discard(block["tool_use_id"])
            elif block["type"] == "tool_use" and "tool_id" in (block.get("caller") or {}):
                made.add(block["id"])
                if block["caller"]["tool_id"] not in waiting:
                    yield f"messages.{at}: the caller of {block['id']} is not running"
            elif message["role"] == "user" and waiting and block["type"] != "tool_result":
                yield f"messages.{at}: only tool results may be sent while {sorted(waiting)} waits"
            if "cache_control" in block and made & {block.get("id"), block.get("tool_use_id")}:
                yield f"messages.{at}: a block of a programmatic call is not rendered, and cannot be cached"


def _results(request):
    calls, tools = {}, {tool.get("name") for tool in request.get("tools") or []}
    for block in all_blocks(request):
        if block["type"] == "tool_use":
            calls[block["id"]] = block
        if block["type"] in ("tool_addition", "tool_removal"):
            if block["tool"]["type"] == "tool_definition":
                tools.add(block["tool"]["definition"]["name"])
            elif block["tool"]["type"] == "tool_reference" and block["tool"]["name"] not in tools:
                yield f"{block['type']}: {block['tool']['name']!r} is not a declared tool"
        if block["type"] != "tool_result" or not (call := calls.get(block["tool_use_id"])):
            continue
        kinds, id = [item["type"] for item in blocks(block.get("content"))], call["id"]
        if "tool_reference" in kinds and set(kinds) != {"tool_reference"}:
            yield f"tool_result {id}: tool definitions cannot be mixed with other content"
        if block.get("toolset_name") != call.get("toolset_name"):
            yield f"tool_result {id}: toolset_name must be that of its call"
        if "status" in block and "is_error" in block:
            yield f"tool_result {id}: status and is_error cannot be sent together"
        is_browser = call.get("toolset_name") == "browser" and not block.get("is_error")
        if kinds.count("browser_state") > is_browser:
            yield f"tool_result {id}: at most one browser_state, on a browser call that succeeded"
        if is_browser and call["name"] in TAB_TOOLS and kinds != ["browser_state"]:
            yield f"tool_result {id}: the result of {call['name']} is exactly one browser_state block"


def _citations(request):
    found = all_blocks(request)
    fetched = [b["content"].get("content", b) if b["type"] == "web_fetch_tool_result" else b for b in found]
    results, documents = ([b for b in fetched if b["type"] == kind] for kind in ("search_result", "document"))
    for citation in (c for block in found if block["type"] == "text" for c in block.get("citations") or ()):
        for field, sources, label, name in (
            ("search_result_index", results, "source", "source"),
            ("document_index", documents, "document_title", "title"),
        ):
            if field in citation:
                index = citation[field]
                if not 0 <= index < len(sources) or sources[index].get(name) != citation.get(label):
                    yield f"citations: {field} {index} is not {citation.get(label)!r}"


def _media(request):
    model, found = request.get("model"), all_blocks(request)
    most = 100 if version(model)[1] < (4, 6) else 600
    images = [block["source"] for block in found if block["type"] == "image"]
    if len(images) > most:
        yield f"images: at most {most} are allowed"
    for data in (source["data"] for source in images if source["type"] == "base64"):
        if len(data) > (5 if is_on_bedrock(model) else 10) * 10**6:
            yield "image: too many bytes"
        if (side := _side(data)) > (2000 if len(images) > 20 else 8000):
            yield f"image: {side} pixels is too large in a request of {len(images)} images"
    files = [b["source"]["data"] for b in found if b["type"] == "document" and b["source"]["type"] == "base64"]
    if sum(map(_pages, files)) > most:
        yield f"documents: at most {most} PDF pages are allowed"


def _side(data):
    try:
        return max(Image.open(io.BytesIO(base64.b64decode(data))).size)
    except (OSError, ValueError):
        return 0  # Tests stand a few letters in for a picture.


def _pages(data):
    content = base64.b64decode(data + "==")
    return len(PdfReader(io.BytesIO(content)).pages) if b"%%EOF" in content else 0
