"""What Chat Completions refuses, sharing no logic with Fourfold's own window code."""

import json
import re


def chat_problems(request):
    """Why the request would get a 400; empty if it would not."""
    found, unanswered = [], []
    if not request.get("messages"):
        found.append("messages: at least one is required")
    if "system" in request:
        found.append("system: belongs in messages")
    if request.get("tools") == []:
        found.append("tools: must not be empty")
    found += [*_tools(request), *_turns(request)]
    for tool in request.get("tools") or []:
        name = tool.get(tool.get("type"), {}).get("name", "")
        if not re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", name):
            found.append(f"tools: bad type or name {name!r}")
    for at, message in enumerate(request.get("messages") or []):
        role, content, calls = message.get("role"), message.get("content"), message.get("tool_calls")
        faults = {
            f"unknown role {role!r}": role not in ("system", "developer", "user", "assistant", "tool"),
            "has a field of Fourfold's own": "at" in message or "pin" in message,
            "content is required": content in (None, []) and not (calls or message.get("refusal")),
            "tool_calls must be the assistant's, and not empty": calls == [] or (calls and role != "assistant"),
            "arguments must be a string": any(
                not isinstance(call["function"].get("arguments"), str) for call in calls or [] if "function" in call
            ),
            "holds a block of another API": isinstance(content, list)
            and any(
                part.get("type") in ("tool_use", "tool_result", "thinking", "document", "image") for part in content
            ),
            "answers no open tool call": role == "tool" and message.get("tool_call_id") not in unanswered,
            f"tool calls {unanswered} have no answer": role != "tool" and unanswered,
        }
        found += [f"messages.{at}: {fault}" for fault, holds in faults.items() if holds]
        if role != "tool":
            unanswered = [call.get("id") for call in calls or []]
        elif message.get("tool_call_id") in unanswered:
            unanswered.remove(message["tool_call_id"])
    return found + ([f"messages: tool calls {unanswered} have no answer"] if unanswered else [])


def _tools(request):
    tools, model = request.get("tools") or [], request.get("model") or ""
    if len(tools) > 128:
        yield "tools: at most 128 are allowed"
    reasons = model.startswith("gpt-5.6") and request.get("reasoning_effort") != "none"
    if tools and (reasons or model.startswith("gpt-6-astra")):
        yield "tools: this model takes function tools only through the Responses API"
    for function in (tool["function"] for tool in tools if tool.get("function", {}).get("strict")):
        yield from loose_objects(function["parameters"])


def loose_objects(schema):
    fields = schema.get("properties", {})
    if fields and (schema.get("additionalProperties") is not False or set(schema.get("required", ())) != set(fields)):
        yield "tools: a strict object is closed, and requires all of its fields"
    for child in [*fields.values(), *filter(None, [schema.get("items")])]:
        yield from loose_objects(child)


def _turns(request):
    """What particular models and their chat templates need."""
    model, messages = request.get("model") or "", request.get("messages") or []
    if "gemma" in model:
        roles = "".join(message["role"][0] for message in messages)
        if not re.fullmatch(r"s?u[uat]*", roles) or re.search("aa|uu", roles):
            yield f"messages: roles must alternate, not {roles}"
    for at, message in enumerate(messages):
        calls = message.get("tool_calls") or []
        if "gemini-3" in model and calls and "thought_signature" not in json.dumps(calls[0].get("extra_content")):
            yield f"messages.{at}: a function call is missing its thought_signature"
        if "deepseek" in model and calls and "reasoning_content" not in message:
            yield f"messages.{at}: reasoning_content must be passed back"
