"""Sessions that between them use every kind of commit and part. Each story returns the replies that it was given."""

import json
import time

from fourfold.cli import demo_script
from fourfold.cli.transcripts import turns_of
from fourfold.client import FourfoldError
from tests.isolator.materials import REFUNDS, handbook
from tests.support import anthropic_server
from tests.support.messages import assistant, call, result, user

NOTED = "The courier's locker is LK-7719."
HOSTILE = (
    "<img src=x onerror=alert(1)></pre><script>alert(2)</script> [bold red]x[/nothing] \x1b[2J\x9b\u2028 Grüße 你好"
)


def support(client, session):
    """Passages, a memory, a deep read, rewrites and recall."""
    text = "A wheel that arrives bent is replaced free of charge, and is sent from the nearest warehouse."
    client.put_documents(session, [{"id": "wheels", "title": "Damaged wheels", "text": text}])
    client.remember(f"{session}-rider", "contact", "Prefers email to phone calls.", pin=True)
    setup = demo_script.SETUP | {"user": f"{session}-rider", "policy": {"budget": 1600, "collections": [session]}}
    client.turn(session, mode="append", **setup)
    return [client.turn(session, **turn) for turn in turns_of(demo_script.MESSAGES)]


def tool_loop(client, session, steps=14):
    """Chat Completions, with repairs, a change of tools, a recall and a failure."""

    def tool(name):
        return {"type": "function", "function": {"name": name, "parameters": {"type": "object", "properties": {}}}}

    def step(id, name, arguments, content):
        called = {"id": id, "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
        return [assistant(None, tool_calls=[called]), {"role": "tool", "tool_call_id": id, "content": content}]

    opening = [{"role": "system", "content": "You audit invoices."}, user(f"Audit them all. {HOSTILE}")]
    setup = {"format": "openai", "model": "gpt-5", "tools": [tool("invoice")], "policy": {"budget": 1200}}
    replies = [client.turn(session, opening, scratchpad="Plan: one by one.", **setup)]
    for n in range(steps):
        record = {"id": f"INV-{n:04}", "next": f"INV-{n + 1:04}", "memo": handbook(2, "", seed=n)}
        messages = step("call:1", "invoice", {"id": f"INV-{n:04}"}, json.dumps(record, indent=2))
        replies.append(client.turn(session, messages, turn_id=f"step-{n}"))
    replies.append(client.turn(session, step("r", "fourfold_recall", {"ref": "m4"}, "unknown tool")))
    try:
        client.turn(session, [user(f"Rule {n} stays.", pin=True) for n in range(40)], policy={"budget": 300})
    except FourfoldError as failure:
        assert (failure.error.type, failure.error.stored) == ("over_budget", True)
    tools = [tool("invoice"), tool("refund")]
    return [*replies, client.turn(session, "Sum up.", tools=tools, policy={"budget": 3000})]


def model(request):
    """A script for the stand-in model. It writes notes, answers subtasks, and fills any other schema with nothing."""
    if any(tool["name"] == "report" for tool in request.get("tools", ())):
        found = anthropic_server.call("report", status="answered", answer="45 days", quotes=[REFUNDS])
        return anthropic_server.Reply([found])
    empty = {name: [] for name in request["output_config"]["format"]["schema"]["properties"]}
    return empty | {"facts": [{"text": NOTED, "sources": [1]}]} if "commitments" in empty else empty


def assisted(client, session):
    """Notes that a model writes, a delegation, and a fan-out that the assistant asks for. It needs `model`."""
    policy = {"budget": 1500, "token_scale": 1, "own_tools": ["recall", "delegate"]}
    opening = [user("Help me return a parcel from LK-7719."), assistant("Gladly."), user(REFUNDS)]
    question = "How long does a refund take?"
    tasks = [{"question": question, "text": handbook(3, seed=n)} for n in range(2)]
    replies = [client.turn(session, opening, policy=policy)]
    replies.append(client.delegate(session, [*tasks, {"question": question, "ref": "m9999"}]))
    for n in range(100):
        replies.append(client.turn(session, [assistant(handbook(3, "", seed=n)), user("Go on.")]))
        if NOTED in json.dumps(replies[-1].request):
            break
        time.sleep(0.05)  # No turn waits for a note.
    else:
        raise AssertionError("The model's note never reached a window.")
    asking = call("d", "fourfold_delegate", tasks=[{"question": question, "ref": "m3"}])
    return [*replies, client.turn(session, [assistant([asking]), user([result("d", "unknown tool")])])]
