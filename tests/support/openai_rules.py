"""What Chat Completions refuses, sharing no logic with Fourfold's own window code."""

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
