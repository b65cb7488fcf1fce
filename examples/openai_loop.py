"""A tool loop in the Chat Completions format. The agent publishes what is new, and keeps no history."""

import json
import uuid

from openai import OpenAI

from fourfold.client import Client

MODEL = "gpt-5"
TRACK_ORDER = {
    "name": "track_order",
    "description": "Say where an order is.",
    "parameters": {"type": "object", "properties": {"order_id": {"type": "string"}}, "required": ["order_id"]},
}


def run(name: str, arguments: str) -> str:
    if name != "track_order":
        return "Unknown tool."  # Fourfold puts the real result here if the tool is one of its own.
    return f"Order {json.loads(arguments)['order_id']} left the Leeds depot this morning, and arrives on Friday."


openai, fourfold, session = OpenAI(), Client(), f"chat-{uuid.uuid4().hex[:8]}"
window = fourfold.turn(
    session,
    "Where is order A-1042?",
    format="openai",
    model=MODEL,
    system="You are the support assistant of a kitchen shop.",
    tools=[{"type": "function", "function": TRACK_ORDER}],
)
while True:
    completion = openai.chat.completions.create(model=MODEL, **window.request)
    reply = completion.choices[0].message
    if not reply.tool_calls:
        break
    results = [
        {"role": "tool", "tool_call_id": call.id, "content": run(call.function.name, call.function.arguments)}
        for call in reply.tool_calls
    ]
    window = fourfold.turn(session, [reply, *results], usage=completion.usage)

fourfold.turn(session, [reply], mode="append")
print(reply.content)
