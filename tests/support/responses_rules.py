"""What the Responses API refuses, from OpenAI's SDK and its users' reports. It shares no logic with Fourfold's code."""

from functools import cache

from openai.types.responses import ResponseInputItemParam
from pydantic import TypeAdapter, ValidationError

from tests.support.openai_rules import loose_objects


@cache
def _items():
    return TypeAdapter(ResponseInputItemParam)


def responses_problems(request, led_by=None):
    """Why the request would get a 400. `led_by` maps the id of each item that came of reasoning to that reasoning's."""
    items, tools, led_by = request.get("input"), request.get("tools") or [], led_by or {}
    found = [f"{field}: unknown parameter" for field in ("messages", "system", "cache_control") if field in request]
    found += ["tools: at most 128 are allowed"] * (len(tools) > 128) + ["input: required"] * (not items)
    for tool in (tool for tool in tools if tool["type"] == "function"):
        found += ["tools: a function needs a name"] * ("name" not in tool)
        found += loose_objects(tool["parameters"]) if tool.get("strict") else ()
    if isinstance(items, str) or not items:
        return found
    open_calls, ids = {}, [item.get("id") for item in items]
    for at, item in enumerate(items):
        faults, kind = list(_shape(item)), item.get("type", "message")
        if kind.endswith("_call") and item.get("call_id"):
            open_calls[item["call_id"]] = kind
        elif kind.endswith("_call_output") and f"{open_calls.pop(item['call_id'], None)}_output" != kind:
            faults.append(f"no tool call found for {kind} with call_id {item['call_id']}")
        if kind == "reasoning" and item["id"] in led_by.values() and led_by.get([*ids, None][at + 1]) != item["id"]:
            faults.append("reasoning was provided without its required following item")
        if ids[at] in led_by and led_by[ids[at]] not in ids[:at]:
            faults.append(f"{kind} was provided without its required reasoning item")
        found += [f"input.{at}: {fault}" for fault in faults]
    return found + [f"input: no tool output found for call {id}" for id in open_calls]


def _shape(item):
    try:
        _items().validate_python(item)
    except ValidationError:
        yield f"not an item that the SDK describes: {str(item)[:200]}"
    if {"at", "pin"} & set(item) or None in item.values():
        yield "unknown or null parameter"
    allowed = (
        ("output_text", "refusal") if item.get("role") == "assistant" else ("input_text", "input_image", "input_file")
    )
    parts = (
        item.get("content") if "role" in item else item.get("output") if item["type"] == "function_call_output" else ()
    )
    if isinstance(parts, list) and any(part["type"] not in allowed for part in parts):
        yield f"content must be one of {allowed}"
