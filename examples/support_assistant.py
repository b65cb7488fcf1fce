"""A support assistant on the Python client. Its budget is small, so that five turns need all four moves."""

import uuid

import anthropic

from fourfold.client import Client

MODEL = "claude-sonnet-5-6"
HELP = [
    {"id": "returns", "title": "Returns", "text": "A faulty kettle can be returned within 60 days for a full refund."},
    {"id": "delivery", "title": "Delivery", "text": "Parcels travel by courier, on weekdays only."},
]
MANUAL = "\n\n".join(
    "Error E4 means that the base is wet. Unplug it, and let it dry for a day."
    if section == 140
    else f"Section {section}. Wipe the outside with a soft cloth, and keep the cord away from hot surfaces."
    for section in range(1, 200)
)
HISTORY = " ".join(f"On day {day} I boiled water twice, and it switched itself off early." for day in range(1, 36))
QUESTIONS = [
    "The kettle from order A-1042 has stopped working.",
    f"{MANUAL}\n\nThat is the manual. What does error E4 mean?",
    f"Here are my notes. {HISTORY}",
    f"And those of the month before. {HISTORY}",
    "Can I return a faulty kettle for a refund?",
]

claude, fourfold, session = anthropic.Anthropic(), Client(), f"ticket-{uuid.uuid4().hex[:8]}"

# Write: what is known lives outside the window, and so will every message.
fourfold.put_documents("help", HELP)
fourfold.remember("cust-42", "refunds", "Wants any refund as store credit.")
fourfold.turn(
    session,
    mode="append",
    user="cust-42",
    model=MODEL,
    system="You are the support assistant of a kitchen shop. Be brief.",
    policy={"budget": 2000, "collections": ["help"]},
)

new, usage = [], None
for question in QUESTIONS:
    new.append({"role": "user", "content": question})
    while True:
        # Select, compress and isolate all happen in this call. The receipt says what each did.
        window = fourfold.turn(session, new, usage=usage)
        moves = sorted({f"{edit.move}: {edit.type}" for edit in window.receipt.edits})
        print(f"[{window.tokens} tokens]", ", ".join(moves))
        reply = claude.messages.create(model=MODEL, max_tokens=2000, **window.request)
        new, usage = [{"role": "assistant", "content": reply.content}], reply.usage
        if reply.stop_reason != "tool_use":  # Otherwise it called one of Fourfold's tools, and Fourfold answers.
            break
    print(*(block.text for block in reply.content if block.type == "text"))

fourfold.turn(session, new, mode="append")
print(f"Stored {len(fourfold.messages(session).messages)} messages in session {session}.")
