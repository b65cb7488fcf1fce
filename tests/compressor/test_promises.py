import json
import re

import pytest

from fourfold.core.text.tokens import count
from fourfold.core.turn import Outside, propose, sealed
from fourfold.core.window.intake import blocks_of
from fourfold.core.window.references import reference
from fourfold.core.window.state import evolve
from fourfold_schemas.log import State
from tests.compressor.conversations import Conversation
from tests.compressor.talk import shown, size, texts
from tests.support.anthropic_rules import problems
from tests.support.anthropic_thinking import blocks
from tests.support.messages import unmarked
from tests.support.offline import Offline
from tests.support.openai_rules import chat_problems


def words(text):
    return set(re.findall(r"\w+", text))


def flat(request):
    """What the provider's cache sees."""
    rows = [request.get("tools"), request.get("system")]
    for message in unmarked(request["messages"]):
        rows += [(message["role"], block) for block in blocks(message["content"]) + message.get("tool_calls", [])]
    return rows


def prompt_size(request):
    system = [{"content": request["system"]}] if "system" in request else request["messages"][:1]
    tools = [{k: v for k, v in tool.items() if k != "cache_control"} for tool in request.get("tools", [])]
    sizes = {json.dumps(tool, separators=(",", ":")) for tool in tools}
    return size(system), sum(count(spec) for spec in sizes if "fourfold_" not in spec), sum(map(count, sizes))


def is_persons(message):
    return message["role"] == "user" and all(block["type"] != "tool_result" for block in blocks(message["content"]))


def batches(messages):
    """Newest first, with the tool messages of one batch together."""
    groups = []
    for message in reversed(messages):
        if groups and message["role"] == groups[-1][0]["role"] == "tool":
            groups[-1].append(message)
        else:
            groups.append([message])
    return groups


def check_valid_and_within_budget(conversation, reply):
    request = reply.request
    if conversation.format == "openai":
        assert chat_problems(request) == []
    else:
        assert problems(request, issued=conversation.issued) == []
    counted = size([{"content": request.get("system")}, *request["messages"]]) + prompt_size(request)[2]
    assert counted <= reply.tokens <= conversation.budget


def check_accounted_for(session, named):
    whole = {part.ref for part in session.state.window.parts if part.kind == "message"}
    for message in session.messages:
        stored = blocks_of(message)
        for at, block in enumerate(stored):
            assert block["type"] == "thinking" or reference(message.n, at, len(stored)) in whole | named


def check_present(session, reply, room, shrunk):
    published, window = [message.published for message in session.messages], shown(reply)
    people = [message for message in published if is_persons(message)]
    for message in (people[0], people[-1], *(message for message in people if message.get("pin"))):
        said = texts([message])[-1]
        assert said[:12] in window or said[-12:] in window
        if len(blocks(message["content"])) == 1 and size([message]) <= room // 4 and not shrunk:
            assert said in window
    used = 0
    for batch in batches(published)[:6]:
        used += size(batch) + 3 * len(batch) + 5000 * ("image" in json.dumps(batch))
        if used > room // 4 or shrunk:
            break
        assert words("\n".join(texts(batch))) <= words(window)


def play(seed, turns=30):
    conversation, session, named = Conversation(seed), Offline(), set()
    body, last, least = conversation.first(), None, set()
    for _ in range(turns):
        selection, note = conversation.selection(), conversation.chance(0.1)
        if note:
            preview = session.turn(**body, selection=selection, mode="preview")
        reply = session.turn(**body, selection=selection)
        assert not note or (preview.request, preview.receipt) == (reply.request, reply.receipt)
        check_valid_and_within_budget(conversation, reply)
        named.update(ref for edit in reply.receipt.edits if edit.move != "select" for ref in edit.refs)
        check_accounted_for(session, named)
        system, tools, _ = prompt_size(reply.request)
        least.add(conversation.budget)
        folds = session.state.setup.policy.fold_tools
        check_present(session, reply, conversation.budget - system - tools, len(least) > 1 or bool(folds))
        assert not any(source in selection.withdrawn for part in session.state.window.parts for source in part.sources)
        assert session.state.setup.scratchpad in shown(reply)
        if last and not reply.receipt.rewritten:
            assert flat(reply.request)[: len(flat(last))] == flat(last)
        assert reply.receipt.rewritten == bool(reply.receipt.reason)
        last = reply.request
        body = conversation.next(last)
    return session


@pytest.mark.parametrize("seed", range(20))
def test_every_window_is_valid_within_budget_accounted_for_and_extends_the_last_or_says_why(seed):
    play(seed)


def test_the_same_log_gives_the_same_drafts_after_a_round_trip_through_json():
    state, rewrites = State(), 0
    for seq, event in enumerate(play(1, turns=50).events, 1):
        if event.type == "windowed":
            stored = State.model_validate_json(state.model_dump_json())
            draft = sealed(propose(stored, seq, Outside(event.answers, lambda _, e=event: e.selection)), stored).draft
            assert (draft.parts, draft.carry) == (event.draft.parts, event.draft.carry)
            rewrites += bool(draft.rewrite)
        state = evolve(state, event, seq)
    assert rewrites > 3
