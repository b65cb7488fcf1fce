"""Signed thinking: a signature binds its block to the system prompt, the tools and everything said before it."""

import base64
import hashlib
import json
import re

_THINKING = ("thinking", "redacted_thinking")


def blocks(content):
    if isinstance(content, str):
        return [{"type": "text", "text": content}] if content else []
    return content or []


def version(model):
    """Family and number of a model id. An unknown model gets the newest, strictest rules."""
    match = re.search(r"claude-([a-z]+)-(\d)(?:-(\d)(?!\d))?", model or "")
    return (match[1], (int(match[2]), int(match[3] or 0))) if match else ("sonnet", (5, 6))


def _canonical(block):
    """Without what may change freely: breakpoints, null fields, and a string in place of one text block."""
    kept = {key: value for key, value in block.items() if key != "cache_control" and value is not None}
    if kept.get("type") in ("tool_result", "search_result"):
        kept["content"] = [_canonical(inner) for inner in blocks(kept.get("content"))]
    return kept


def digest(*values):
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:16]


def _walk(request):
    """Yield (path, block, digest of all but thinking before it, digest of the last signed summary)."""
    loaded = [_canonical(tool) for tool in request.get("tools") or [] if not tool.get("defer_loading")]
    deferred = {tool["name"]: _canonical(tool) for tool in request.get("tools") or [] if tool.get("defer_loading")}
    prefix = start = digest([_canonical(block) for block in blocks(request.get("system"))], loaded)
    summary, steps = None, []
    for at, message in enumerate(request["messages"]):
        for index, block in enumerate(blocks(message["content"])):
            if block["type"] == "compaction" and block.get("content"):
                prefix, steps = start, []  # The API ignores whatever precedes a summary.
                summary = block.get("signature")
            steps.append((f"messages.{at}.content.{index}", block, prefix, summary))
            if block["type"] not in _THINKING:
                inner = blocks(block.get("content")) if block["type"] == "tool_result" else []
                referenced = [deferred.get(item.get("tool_name")) for item in inner]
                prefix = digest(prefix, message["role"], _canonical(block), referenced)
    return steps


def _field(block):
    return "signature" if block["type"] == "thinking" else "data"


def _seal(block):
    try:
        seal = json.loads(base64.b64decode(block[_field(block)]))
        return seal if seal["text"] == digest(block.get("thinking")) else None
    except (ValueError, KeyError, TypeError):
        return None


def sign(request, content):
    """`content` with its thinking signed as a reply to `request`, and the prefix of each call that came with it."""
    content = [dict(block) for block in content]
    dropped = {entry["path"] for entry in dropped_thinking(request)}
    steps = _walk({**request, "messages": [*request["messages"], {"role": "assistant", "content": content}]})
    earlier, issued, has_thought = [], {}, False
    for path, block, prefix, summary in steps:
        is_new = any(block is new for new in content)
        if block["type"] in _THINKING and is_new:
            seal = {"model": request.get("model"), "text": digest(block.get("thinking")), "prefix": prefix}
            seal |= {"summary": summary, "seen": len(earlier), "after": earlier[-1] if earlier else None}
            block[_field(block)], has_thought = base64.b64encode(json.dumps(seal).encode()).decode(), True
        if block["type"] in _THINKING and path not in dropped:
            earlier.append(digest(block.get(_field(block))))
        if block["type"] == "tool_use" and is_new and has_thought:
            issued[block["id"]] = (prefix, request.get("model"))
    return content, issued


def _faults(request):
    """Yield (path, whether drop_block forgives it, reason) for each thinking block that cannot be used."""
    family, number = version(request.get("model"))
    is_bound = number >= ((5, 1) if family == "fable" else (5, 5))
    kept = []
    for path, block, prefix, summary in _walk(request):
        if block["type"] not in _THINKING:
            continue
        seal = _seal(block)
        if seal is None:
            yield path, False, "invalid signature in thinking block"
        elif not is_bound or request.get("model") not in (None, seal["model"]):
            continue  # Another model's thinking is dropped silently.
        elif seal["prefix"] != prefix and seal["summary"] == summary:
            yield path, True, "thinking block is bound to a different conversation"
        elif kept and (seal["after"] != kept[-1] or seal["seen"] < len(kept)):
            yield (
                path,
                True,
                "thinking block is bound to a different conversation: earlier thinking has a gap or is back",
            )
        else:
            kept.append(digest(block[_field(block)]))


def _drops(request):
    binding = (request.get("thinking") or {}).get("block_binding") or {}
    return binding.get("prefix_mismatch_behavior") == "drop_block"


def dropped_thinking(request):
    """The reply's `input_transformations`."""
    paths = [path for path, forgiven, _ in _faults(request) if forgiven] if _drops(request) else []
    return [{"type": "thinking_dropped", "path": path, "reason": "prefix_binding_mismatch"} for path in paths]


def thinking_problems(request, issued):
    for path, forgiven, reason in _faults(request):
        if not (forgiven and _drops(request)):
            yield f"{path}: {reason}"
    last = next((m for m in reversed(request["messages"]) if m["role"] == "assistant"), {"content": []})
    content = blocks(last["content"])
    if issued and not any(block["type"] in _THINKING for block in content):
        # Stripping it is right only after an edit has voided it.
        for path, block, prefix, _ in _walk(request):
            if block in content and issued.get(block.get("id")) == (prefix, request.get("model")):
                yield f"{path}: the thinking of an open tool turn must be sent back"
