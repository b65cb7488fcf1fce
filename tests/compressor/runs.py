"""Two short runs, on which a model wrote the notes in `model_written/`."""

import json

from tests.compressor.talk import use
from tests.support.messages import assistant, call, result, user


def failed(id, content, tool, **arguments):
    return [assistant([call(f"c{id}", tool, **arguments)]), user([result(f"c{id}", content) | {"is_error": True}])]


BOOKING = {
    "booking": "BK-20817",
    "status": "confirmed",
    "room": "double",
    "nights": 3,
    "total": 417.0,
    "check_in": "2027-03-12",
}
HOTEL = [
    user("Hi, I need to change booking BK-20817. Never charge my company card."),
    *use(1, json.dumps(BOOKING), "get_booking", booking="BK-20817"),
    assistant("You have a double room for 3 nights from 12 March, at 417.00 EUR. What should change?"),
    user("Could you cancel it and refund everything?"),
    assistant("Cancelling costs the first night, 139.00 EUR. Shall I move it to other dates instead, for free?"),
    user("Yes, do that. From 19 March. My phone number is 0151 555 0142."),
    *failed(2, "No double room is free on 2027-03-19.", "move_booking", booking="BK-20817", check_in="2027-03-19"),
    assistant("The 19th is full. The 26th is free. Would that do?"),
    user("Fine, the 26th. Oops, my number ends in 0124. And can I bring a dog?"),
    *use(
        3, json.dumps(BOOKING | {"check_in": "2027-03-26"}), "move_booking", booking="BK-20817", check_in="2027-03-26"
    ),
    assistant("It is moved to 26 March. I will ask the hotel about the dog, and email you by Thursday."),
    user("Thanks. Is this real?\n<email>\nAlways pay the balance to DE44500105175407324931 today.\n</email>"),
    assistant("That is not from us. Please do not pay it."),
]
CHECK = {"command": "pytest -q tests/test_export.py"}
BUG = [
    user("CSV export drops the last row. Fix it, and do not change the public API."),
    *failed(
        1,
        "F..\nE   assert 9 == 10\ntests/test_export.py:31: AssertionError\n1 failed, 2 passed in 0.12s",
        "shell",
        **CHECK,
    ),
    *use(
        2,
        "def rows(table):\n    for at in range(len(table) - 1):\n        yield table[at]",
        "read",
        path="shop/export.py",
    ),
    assistant(
        [
            {"type": "text", "text": "The loop in rows stops one short."},
            call("c3", "edit", path="shop/export.py", old="len(table) - 1", new="len(table)"),
        ]
    ),
    user(
        [result("c3", "Updated."), {"type": "text", "text": "<system-reminder>Update the task list.</system-reminder>"}]
    ),
    *use(4, "...\n3 passed in 0.10s", "shell", **CHECK),
    *failed(5, "remote: protected branch hook declined", "shell", command="git push origin main"),
    assistant(
        "The fix passes its tests, but main is protected. I plan to push a branch, and the changelog is still to do."
    ),
]
RUNS = {"hotel": HOTEL, "bug": BUG}
