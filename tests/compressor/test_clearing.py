import json

from tests.compressor.talk import TOOLS, edits, handover, policy, prose, results, use
from tests.support.messages import user
from tests.support.offline import Offline


def loop(budget, steps=8, tool=lambda at: "look", result=lambda at: prose(200, at), **more):
    """The replies of a tool loop. Only the newest turn is promised, so that the controls alone decide."""
    session = Offline()
    session.turn([user("Audit the shop.")], tools=TOOLS, policy=policy(budget, keep_turns=1, **more))
    return [session.turn(use(at, result(at), tool(at), path=f"shelf {prose(12, at)}")) for at in range(steps)]


def first_rewrite(replies):
    return next(reply for reply in replies if reply.receipt.rewritten)


def cleared(reply):
    return [id for id, text in results(reply).items() if text.startswith("[Cleared")]


def test_a_token_trigger_clears_well_within_the_budget_and_keeps_what_it_is_told_to():
    replies = loop(50_000, clear={"trigger": 1300, "keep": 2})
    reply = first_rewrite(replies)
    assert 1000 < replies[replies.index(reply) - 1].tokens <= 1300
    assert cleared(reply) == list(results(reply))[:-2]


def test_a_trigger_can_count_tool_uses():
    replies = loop(50_000, clear={"trigger_tool_uses": 4, "keep": 1})
    assert [reply.receipt.cleared_tool_uses for reply in replies] == [0, 0, 0, 0, 4, 0, 0, 0]


def test_a_trigger_waits_until_it_can_clear_at_least_so_much():
    replies = loop(50_000, steps=10, clear={"trigger": 500, "keep": 1, "clear_at_least": 1000})
    freed = [reply.receipt.cleared_tokens for reply in replies if reply.receipt.rewritten]
    assert len(freed) == 1
    assert freed[0] >= 1000


def test_memory_results_are_excluded_by_default_and_others_by_name():
    def tool(at):
        return ("memory", "run", "look")[min(at, 2)]

    clear = {"trigger_tool_uses": 5, "keep": 1}
    assert cleared(first_rewrite(loop(50_000, tool=tool, clear=clear))) == ["c1", "c2", "c3", "c4"]
    assert "c1" not in cleared(first_rewrite(loop(50_000, tool=tool, clear=clear | {"exclude_tools": ["run"]})))


def test_inputs_are_cleared_only_for_the_tools_named():
    clear = {"trigger_tool_uses": 3, "keep": 1, "clear_tool_inputs": ["run"]}
    reply = first_rewrite(loop(50_000, tool=lambda at: ("run", "look")[at % 2], clear=clear))
    inputs = [m["content"][0]["input"] for m in reply.request["messages"] if m["role"] == "assistant"]
    assert inputs[0] == {"_cleared": "fourfold_recall m2"}
    assert inputs[1] == {"path": f"shelf {prose(12, 1)}"}


def test_a_command_that_the_agent_keeps_using_outlives_a_flood_of_other_values():
    session, command = Offline(), "pytest tests/unit/test_cart.py -k discount"
    session.turn([user("Fix the cart.")], tools=TOOLS, policy=policy(2000))
    for at in range(45):
        flood = "\n".join(f"src/pkg{at}/module_{line}.py" for line in range(30))
        reply = session.turn(use(at, flood, "run", command=command if at in (2, 5, 9) else f"ls {at}"))
    assert f"run({command})" in handover(reply)


def test_the_values_of_a_result_that_was_folded_when_first_sent_reach_the_ledger():
    rows = json.dumps([{"item_id": f"773190{at}", "name": "Lamp", "in_stock": at} for at in range(6)])
    replies = loop(2000, steps=14, result=lambda at: prose(300, at) if at else rows, fold_tools=["look"])
    assert results(replies[0])["c0"].startswith("[Folded")
    assert "7731905" in handover(replies[-1])


def test_a_cleared_result_keeps_its_verdict_and_its_identifiers_with_their_labels():
    order = {"status": "shipped", "items": [{"name": "Lamp", "item_id": "7731902"}], "notes": prose(300)}
    replies = loop(50_000, result=lambda at: prose(300, at) if at else json.dumps(order), clear={"trigger": 1500})
    assert results(first_rewrite(replies))["c0"].partition("; ")[2] == (
        "fourfold_recall m3; status=shipped; …\nitems [name|item_id]:\nLamp|7731902]"
    )


def test_results_that_leave_for_the_record_count_as_cleared():
    replies = loop(4000, steps=14, result=lambda at: prose(300, at))
    reply = first_rewrite(replies)
    assert reply.receipt.cleared_tool_uses == replies.index(reply) + 1 - len(results(reply)) > 0
    assert edits(reply, "cleared")[0].refs[0] == "m3"
