"""The demo's conversation. The shop, the customer and the terms are made up."""

import json
from typing import Any

from fourfold_schemas.base import Json
from fourfold_schemas.blocks import CallBlock, ResultBlock


def _tool(name: str, description: str, *fields: str) -> Json:
    properties = {field: {"type": "string"} for field in fields}
    schema = {"type": "object", "properties": properties, "required": list(fields)}
    return {"name": name, "description": description, "input_schema": schema}


def _user(content: Any) -> Json:
    return {"role": "user", "content": content}


def _agent(content: Any) -> Json:
    return {"role": "assistant", "content": content}


def _step(name: str, arguments: Json, result: Any) -> list[Json]:
    call = {"type": CallBlock.TYPE, "id": f"toolu_{name}", "name": name, "input": arguments}
    return [
        _agent([call]),
        _user([{"type": ResultBlock.TYPE, "tool_use_id": call["id"], "content": json.dumps(result)}]),
    ]


SETUP: Json = {
    "user": "cust-42",
    "model": "claude-opus-5-6",
    "system": "You are the support assistant of Larkspur Cycles. Be brief. Confirm before you change an order.",
    "tools": [
        _tool("get_order", "Look up an order.", "order_id"),
        _tool("track_parcel", "List a parcel's scans.", "tracking_id"),
        _tool("check_stock", "Stock of a part in each warehouse.", "sku"),
        _tool("send_replacement", "Send a replacement part.", "order_id", "sku", "address"),
    ],
    "policy": {"budget": 1400},
}

_ORDER = {
    "order_id": "ORD-48213",
    "placed": "2026-11-03",
    "status": "delivered",
    "tracking_id": "TRK-7731-0945",
    "items": [
        {"sku": "BK-GRV-54", "name": "Gravel bike, 54 cm", "price": "1,249.00 EUR"},
        {"sku": "WH-700-R", "name": "Spare rear wheel, 700c", "price": "189.00 EUR"},
        {"sku": "LT-SET-2", "name": "Light set", "price": "39.50 EUR"},
    ],
    "ship_to": "14 Alder Row, Cork",
}
_DEPOTS = ("Rotterdam hub", "Dunkirk port", "Rosslare port", "Waterford depot", "Cork depot")
_SCANS = [
    {"day": f"2026-11-0{4 + place}", "place": depot, "event": event}
    for place, depot in enumerate(_DEPOTS)
    for event in ("arrived", "carton dented in handling" if depot == "Rosslare port" else "sorted")
]
_STOCK = [{"warehouse": name, "units": units} for name, units in (("Dublin", 6), ("Rotterdam", 31), ("Lyon", 0))]

_PARTS = ("frames", "forks", "saddles", "brakes", "chains", "pedals", "lights", "racks", "locks", "pumps", "helmets")
_CLAUSES = [
    f"Larkspur covers {part} against faults in material and workmanship for {12 + 6 * (place % 4)} months from "
    f"delivery. Cover for {part} ends if they are altered, raced or repaired by anyone but an approved workshop. "
    f"Claims for {part} need the receipt and two photographs, and are settled by repair where repair is possible. "
    "Ordinary wear, rust from outdoor storage and cosmetic marks are not faults."
    for place, part in enumerate(_PARTS * 2)
]
_CLAUSES.insert(
    13,
    "A wheel that is bent in transit is replaced free of charge if it is reported within 30 days of delivery. "
    "The customer need not send the bent wheel back.",
)
_TERMS = "\n\n".join(f"{number}. {clause}" for number, clause in enumerate(_CLAUSES, 1))

MESSAGES: list[Json] = [
    _user("Hello. The spare wheel in order ORD-48213 arrived bent. Do not cancel the order, I am keeping the bike."),
    *_step("get_order", {"order_id": "ORD-48213"}, _ORDER),
    _agent("I am sorry about that. I can see the wheel, WH-700-R. Was the box damaged?"),
    _user("One corner was crushed. By the way, couriers need the gate code 5521 to reach my door."),
    *_step("track_parcel", {"tracking_id": "TRK-7731-0945"}, _SCANS),
    _agent("The carrier noted a dent at Rosslare port, so this is transit damage."),
    _user(
        [
            {"type": "document", "source": {"type": "text", "media_type": "text/plain", "data": _TERMS}},
            {"type": "text", "text": "These terms came in the box. Do I have to send the bent wheel back?"},
        ]
    ),
    _agent("No. Clause 14 says that you need not return it, and the replacement is free."),
    _user("Good. Is the same wheel in stock? I have a race in two weeks."),
    *_step("check_stock", {"sku": "WH-700-R"}, _STOCK),
    _agent("Dublin has six. I will have one with you by Friday 20 November. Shall it go to 14 Alder Row, Cork?"),
    _user("Actually I have moved next door, so it is 16 Alder Row, not 14."),
    _agent("Noted: 16 Alder Row, Cork. Can I help with anything else before I send it?"),
    _user("What tyre pressure would you suggest for wet gravel? I weigh about 70 kg and ride 40 mm tyres."),
    _agent(
        "Start at about 2.2 bar in front and 2.4 bar behind. Let out a little at a time until the tyre grips on "
        "loose corners, and stop before the rim strikes on stones. Tubeless tyres can go a little lower than tubes."
    ),
    _user("Thanks. And how often should I clean the chain in winter?"),
    _agent(
        "Wipe it after every wet ride, and degrease it about once a month. Use a wet lubricant, one drop on each "
        "roller, and wipe off what stays on the outside, since that is what collects grit and wears the cassette."
    ),
    _user("Please send the wheel now. Did I give you the gate code for the courier?"),
]
