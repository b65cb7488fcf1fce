"""What the providers refuse, written from their documents and sharing no logic with Fourfold's own window code.

Each checker returns the reasons for a 400, so a test reads `assert problems(request) == []`.
"""

import json
import re
from collections import Counter

from tests.support.anthropic_content import all_blocks, content_problems, is_on_bedrock, is_server_result, nested
from tests.support.anthropic_thinking import blocks, thinking_problems, version

CURRENT_API = "2026-10-21"
API_VERSIONS = {"2023-06-01", CURRENT_API}
MAX_BYTES = 32 * 2**20

_CALL_ID = re.compile(r"[a-zA-Z0-9_-]+")
_EDIT_BETAS = {
    "clear_tool_uses_20250919": "context-management-2025-06-27",
    "clear_thinking_20251015": "context-management-2025-06-27",
    "compact_20260112": "compact-2026-01-12",
}
_SUMMARIZE_BETA = "compact-2026-09-04"
_TOOL_CHANGE_BETAS = {"inline-tools-2026-09-15", "mid-conversation-tool-changes"}
_SCHEMA_KEYWORDS = {
    *("type", "properties", "required", "additionalProperties", "items", "minItems", "enum", "const", "default"),
    *("anyOf", "allOf", "$ref", "$defs", "definitions", "title", "description", "format", "pattern"),
}


def limits(model):
    """The model's input window and its longest reply, in tokens."""
    return (200_000, 64_000) if version(model)[1] < (4, 6) else (1_000_000, 128_000)


def problems(request, *, betas=(), api_version=CURRENT_API, issued=None):
    """Why the Messages API would refuse `request`.

    A window works as it is: `model` and `max_tokens` are optional, and its own `betas` count.
    `issued` is the server's record of which tool calls came with thinking.
    """
    betas = {*betas, *request.get("betas", ())}
    found = list(_shapes(request))
    if found:
        return found
    return [
        *_order(request["messages"]),
        *_pairing(request),
        *content_problems(request),
        *_breakpoints(request),
        *_tools(request),
        *_model(request, api_version),
        *_features(request, betas),
        *_schemas(request),
        *thinking_problems(request, issued or {}),
        *_size(request),
    ]


def _size(request):
    megabytes = 20 if is_on_bedrock(request.get("model")) else 32
    if len(json.dumps(request, ensure_ascii=False).encode()) > megabytes * 10**6:
        yield f"request: larger than {megabytes} MB"


def _shapes(request):
    messages = request.get("messages")
    if not isinstance(messages, list) or not 0 < len(messages) <= 100_000:
        yield "messages: between 1 and 100,000 are required"
        return
    if request.get("system") and any(not b.get("text", "").strip() for b in blocks(request["system"])):
        yield "system: only non-empty text blocks are allowed"
    for at, message in enumerate(messages):
        role, content = message.get("role"), message.get("content")
        if role not in ("user", "assistant", "system") or not isinstance(content, str | list):
            yield f"messages.{at}: needs a role and content"
        elif role != "system" and set(message) != {"role", "content"}:
            yield f"messages.{at}: extra fields {sorted(set(message) - {'role', 'content'})}"
        elif not content and role != "system":
            yield f"messages.{at}: content is empty"
        elif content:
            yield from (f"messages.{at}: {why}" for block in nested(content) if (why := _block_fault(role, block)))


def _block_fault(role, block):
    match block.get("type"):
        case None:
            return "a block has no type"
        case "text" if not block.get("text", "").strip():
            return "text blocks must not be empty"
        case "text" if role == "user" and block.get("citations"):
            return "a user's text cannot carry citations"
        case "tool_use" | "thinking" | "redacted_thinking" if role != "assistant":
            return f"{block['type']} belongs to the assistant"
        case "tool_result" | "document" if role != "user":
            return f"{block['type']} belongs to the user"
        case "tool_use" if not _CALL_ID.fullmatch(block.get("id", "")):
            return f"call id {block.get('id')!r} must match {_CALL_ID.pattern}"
        case "tool_use" if not block.get("name") or not isinstance(block.get("input"), dict):
            return "tool_use needs a name and an object as input"
        case "thinking" | "redacted_thinking" if block.get("cache_control"):
            return "thinking cannot carry cache_control"
        case "compaction" if block.get("content") == "":
            return "a compaction block's content must not be empty"
    return None


def _order(messages):
    spoken = [m for m in messages if m["role"] != "system" or m["content"]]
    roles = [m["role"] for m in spoken]
    if not spoken or (roles[0] != "user" and blocks(spoken[0]["content"])[0]["type"] != "compaction"):
        yield "messages.0: the first message must be the user's"


def _turns(messages):
    """Neighbours with one role count as one message."""
    turns = []
    for at, message in enumerate(messages):
        if turns and turns[-1][1] == message["role"]:
            turns[-1][2].extend(blocks(message["content"]))
        elif message["role"] != "system":
            turns.append((at, message["role"], list(blocks(message["content"]))))
    return turns


def _pairing(request):
    may_wait = any(tool.get("type") == "wait_20261101" for tool in request.get("tools") or [])
    unanswered, running, ids = [], set(), Counter()
    for at, role, content in _turns(request["messages"]):
        if role == "assistant":
            unanswered = [block["id"] for block in content if block["type"] == "tool_use"]
            ids.update(unanswered)
            continue
        results = [block for block in content if block["type"] == "tool_result"]
        if any(block["type"] != "tool_result" for block in content[: len(results)]):
            yield f"messages.{at}: tool results must come before other content"
        for result in results:
            call = result.get("tool_use_id")
            if call in unanswered:
                unanswered.remove(call)
            elif call not in running:
                yield f"messages.{at}: tool_result {call!r} answers no open tool_use in the previous message"
            running.discard(call)
            if may_wait and result.get("status") == "running":
                running.add(call)
        if unanswered:
            yield f"messages.{at}: tool_use ids {unanswered} have no tool_result"
        unanswered = []
    if unanswered:
        yield f"messages: tool_use ids {unanswered} have no tool_result"
    yield from (f"messages: tool_use id {call!r} is not unique" for call, uses in ids.items() if uses > 1)


def _breakpoints(request):
    places = [*(request.get("tools") or []), *blocks(request.get("system")), *all_blocks(request), request]
    lives = [place["cache_control"].get("ttl", "5m") for place in places if place.get("cache_control")]
    if len(lives) > 4:
        yield f"cache_control: at most 4 breakpoints are allowed, found {len(lives)}"
    if request.get("cache_control") and is_on_bedrock(request.get("model")):
        yield "cache_control: Bedrock takes it only on blocks"
    if lives != sorted(lives):
        yield "cache_control: a 1h breakpoint must come before every 5m one"


def _tools(request):
    tools = request.get("tools") or []
    names = [tool["name"] for tool in tools if "name" in tool]
    deferred = [tool for tool in tools if tool.get("defer_loading")]
    yield from (f"tools: bad name {name!r}" for name in names if not re.fullmatch(r"[a-zA-Z0-9_-]{1,128}", name))
    if len(set(names)) < len(names):
        yield "tools: names must be unique"
    for tool in tools:
        is_custom = tool.get("type") in (None, "custom")
        if is_custom and ("name" not in tool or tool.get("input_schema", {}).get("type") != "object"):
            yield "tools: a custom tool needs a name and an input_schema of type object"
    if deferred and (len(deferred) == len(tools) or len(deferred) > 10_000):
        yield "tools: at most 10,000 may be deferred, and one must not be"
    if any(tool.get("cache_control") for tool in deferred):
        yield "tools: a deferred tool cannot carry cache_control"
    for block in all_blocks(request):
        if block["type"] == "tool_reference" and block.get("tool_name") not in names:
            yield f"tool_reference: {block.get('tool_name')!r} is not a declared tool"
    choice = request.get("tool_choice") or {}
    if choice.get("type") == "tool" and choice.get("name") not in names:
        yield f"tool_choice: {choice.get('name')!r} is not a declared tool"


def _model(request, api_version):
    family, number = version(request.get("model"))
    thinking = request.get("thinking") or {}
    always_thinks = number >= {"opus": (5, 5), "sonnet": (5, 5), "fable": (5, 1)}.get(family, (99, 0))
    if api_version == CURRENT_API:
        yield from (f"{name}: not supported" for name in ("temperature", "top_p", "top_k") if name in request)
    last = request["messages"][-1]
    if last["role"] == "assistant" and number >= (4, 6):
        end = blocks(last["content"])[-1]
        paused = end["type"] in ("compaction", "server_tool_use", "mcp_tool_use") or is_server_result(end)
        yield from [] if paused else ["messages: this model does not support prefill; end with a user message"]
    if "budget_tokens" in thinking and number >= (4, 7):
        yield "thinking.budget_tokens: not supported by this model"
    if always_thinks and thinking.get("type") == "disabled":
        yield "thinking: cannot be disabled on this model"
    if always_thinks and (request.get("tool_choice") or {}).get("type") in ("any", "tool"):
        yield "tool_choice: this model cannot be forced to call a tool"
    if not 0 <= request.get("max_tokens", 1) <= limits(request.get("model"))[1]:
        yield "max_tokens: out of range for this model"


def _features(request, betas):
    def needs(feature, *any_of):
        if not any(beta.startswith(any_of) for beta in betas):
            yield f"{feature}: needs the beta {any_of[0]}"

    edits = (request.get("context_management") or {}).get("edits", [])
    for at, edit in enumerate(edits):
        kind = edit.get("type")
        if kind not in _EDIT_BETAS:
            yield f"context_management.edits.{at}: unknown type {kind!r}"
            continue
        yield from needs(kind, _EDIT_BETAS[kind])
        if kind == "clear_thinking_20251015" and at:
            yield f"{kind}: must be the first edit"
        if kind == "clear_thinking_20251015" and isinstance(keep := edit.get("keep"), dict) and keep.get("value") == 0:
            yield f"{kind}: must keep at least one turn"
        if kind == "compact_20260112" and (edit.get("trigger") or {}).get("value", 150_000) < 50_000:
            yield f"{kind}: the trigger must be at least 50,000 tokens"
    if request.get("compaction"):
        yield from needs("compaction", _SUMMARIZE_BETA)
        if request.get("context_management"):
            yield "compaction: cannot be combined with context_management"
    if (request.get("thinking") or {}).get("block_binding"):
        yield from needs("thinking.block_binding", "thinking-binding-controls-2026-08-01")
    for at, block in enumerate(all_blocks(request)):
        if block["type"] in ("tool_addition", "tool_removal"):
            yield from needs(block["type"], *sorted(_TOOL_CHANGE_BETAS))
        if block["type"] == "compaction":
            yield from needs("compaction block", _SUMMARIZE_BETA if block.get("signature") else "compact-2026-01-12")
            if block.get("signature") and at:
                yield "compaction block: a signed one goes first"


def _schemas(request):
    strict = [tool["input_schema"] for tool in request.get("tools") or [] if tool.get("strict")]
    output = (request.get("output_config") or {}).get("format")
    if len(strict) > 20:
        yield "tools: at most 20 may be strict"
    if output and any(
        b["type"] == "document" and (b.get("citations") or {}).get("enabled") for b in all_blocks(request)
    ):
        yield "output_config.format: cannot be combined with citations"
    tally = Counter()
    for schema in [*strict, *([output["schema"]] if output else [])]:
        yield from _schema_faults(schema, schema, (), tally)
    if tally["optional"] > 24 or tally["union"] > 16:
        yield "schema: at most 24 optional and 16 union fields are allowed"


def _schema_faults(node, root, path, tally):
    yield from (f"schema: keyword {word!r} is not supported" for word in sorted(set(node) - _SCHEMA_KEYWORDS))
    if target := node.get("$ref"):
        if target in path or target == "#":
            yield "schema: recursion is not supported"
            return
        _, group, name = target.split("/")
        yield from _schema_faults(root[group][name], root, (*path, target), tally)
    if node.get("minItems", 0) > 1:
        yield "schema: minItems above 1 is not supported"
    if node.get("type") == "object" and node.get("additionalProperties") is not False:
        yield "schema: objects must set additionalProperties to false"
    fields = node.get("properties", {})
    tally["optional"] += len(set(fields) - set(node.get("required", ())))
    tally["union"] += sum("anyOf" in field or isinstance(field.get("type"), list) for field in fields.values())
    for child in [*fields.values(), *node.get("anyOf", ()), *node.get("allOf", ()), node.get("items") or {}]:
        yield from _schema_faults(child, root, path, tally) if child else ()
