import anthropic
import pytest

from fourfold_schemas.selection import Selection
from fourfold_schemas.window import Answer
from tests.compressor.talk import TOOLS, policy, prose, shown, texts, use
from tests.support.anthropic_rules import problems
from tests.support.anthropic_server import AnthropicServer, Reply, call, text, thinking
from tests.support.messages import assistant, user
from tests.support.offline import Offline

MODEL = "claude-opus-5-6"


@pytest.fixture(scope="module")
def server():
    with AnthropicServer() as server:
        yield server


def drive(server, turn, steps, create, **setup):
    """A tool loop through the real SDK. The server refuses what the API would."""
    replies = [turn([user("Audit the shop.")], tools=TOOLS, model=MODEL, **setup)]
    with anthropic.Anthropic(api_key=server.key, base_url=server.url, max_retries=0) as sdk:
        for at in range(steps):
            response = create(sdk)(model=MODEL, max_tokens=1000, **replies[-1].request).to_dict()
            ids = [block["id"] for block in response["content"] if block["type"] == "tool_use"]
            answer = [{"type": "tool_result", "tool_use_id": id, "content": prose(150, at)} for id in ids]
            replies.append(turn([assistant(response["content"]), user(answer or "Go on.")], usage=response["usage"]))
    assert server.rejected == []
    return replies


def thoughts(reply):
    blocks = [block for m in reply.request["messages"] if isinstance(m["content"], list) for block in m["content"]]
    return sum(block["type"] == "thinking" for block in blocks)


def test_a_long_thinking_tool_loop_passes_through_many_rewrites_without_a_400(server, client, session):
    server.reset(lambda request: Reply([thinking(prose(40)), call("look", shelf=len(server.received))]))
    replies = drive(
        server, lambda *a, **k: client.turn(session, *a, **k), 60, lambda sdk: sdk.messages.create, policy=policy(1500)
    )
    assert sum(reply.receipt.rewritten for reply in replies) >= 10
    assert all(thoughts(reply) for reply in replies[1:] if not reply.receipt.rewritten)


def test_a_rewrite_is_made_before_a_tool_turn_rather_than_inside_it(server):
    def script(request):
        step = len(server.received)
        return Reply([thinking(), text(prose(200, step)) if step % 2 == 0 else call("look", shelf=step)])

    server.reset(script)
    replies = drive(server, Offline().turn, 50, lambda sdk: sdk.messages.create, policy=policy(4000))
    newest = [texts(reply.request["messages"])[-1] for reply in replies if reply.receipt.rewritten]
    assert len(newest) >= 3
    assert set(newest) == {"Go on."}


def test_a_model_that_does_not_bind_thinking_keeps_that_of_its_open_turn():
    session = Offline()
    session.turn([user("Go.")], tools=TOOLS, model="claude-haiku-4-5", policy=policy(1500))
    for at in range(20):
        asked, answered = use(at, prose(200, at))
        reply = session.turn([assistant([thinking() | {"signature": "s"}, *asked["content"]]), answered])
        assert reply.request["messages"][-2]["content"][0]["type"] == "thinking"


def test_the_scale_follows_reported_usage_so_that_the_budget_holds_in_the_models_own_tokens():
    with AnthropicServer(lambda request: Reply([call("look", shelf=len(heavy.received))]), scale=2.0) as heavy:
        replies = drive(heavy, Offline().turn, 40, lambda sdk: sdk.messages.create, policy={"budget": 5000})
    assert replies[0].receipt.token_scale == 1.5
    assert 2.0 <= replies[-1].receipt.token_scale < 2.2
    assert 4000 < max(received.tokens for received in heavy.received) <= 5000


def test_the_anthropic_policy_sends_its_edits_and_betas_and_clears_nothing_itself(server):
    server.reset(lambda request: Reply([call("look", shelf=len(server.received))]))
    chosen = policy(90_000, compression="anthropic", clear={"trigger": 500, "keep": 2}, note={"trigger": 70_000})
    replies = drive(server, Offline().turn, 8, lambda sdk: sdk.beta.messages.create, policy=chosen)
    clearing, compaction = server.requests[-1]["context_management"]["edits"]
    assert (clearing["trigger"]["value"], clearing["keep"]["value"], clearing["exclude_tools"]) == (500, 2, ["memory"])
    assert compaction == {"type": "compact_20260112", "trigger": {"type": "input_tokens", "value": 70_000}}
    assert not any(reply.receipt.rewritten for reply in replies)


def test_a_compaction_block_goes_back_first_and_the_opening_and_pins_are_said_again(server):
    summary = {"type": "compaction", "content": "We audited three shelves."}

    def script(request):
        return Reply([*[summary] * (len(server.received) in (4, 7)), thinking(), call("look", at=len(server.received))])

    server.reset(script)
    session = Offline()
    session.turn([user("Count in euros."), user("Never guess.", pin=True)], mode="append")
    chosen = policy(90_000, compression="anthropic")
    replies = drive(server, session.turn, 9, lambda sdk: sdk.beta.messages.create, policy=chosen)
    assert [at for at, reply in enumerate(replies) if reply.receipt.rewritten] == [4, 7]
    assert replies[-1].request["messages"][0]["content"][0] == summary
    assert thoughts(replies[-1]) == 3
    assert all(words in shown(replies[-1]) for words in ("Count in euros.", "Never guess.", "Audit the shop."))
    squeezed = session.turn(use(99, prose(100)), policy={"budget": 700})
    assert problems(squeezed.request) == []
    assert texts(squeezed.request["messages"])[0] == "Count in euros."


def test_a_server_tool_that_answers_in_a_later_reply_leaves_together_with_its_call():
    session = Offline()
    session.turn([user("Go.")], tools=TOOLS, policy=policy(1200, keep_turns=1))
    for at in range(20):
        asked, answered = use(at, prose(150, at))
        started = {"type": "server_tool_use", "id": f"s{at}", "name": "web_search", "input": {}}
        ended = {"type": "web_search_tool_result", "tool_use_id": f"s{at}", "content": []}
        reply = session.turn([assistant([started, *asked["content"]]), answered, assistant([ended]), user("Go on.")])
        kinds = [part.type for part in session.state.window.parts]
        assert kinds.count("server_tool_use") == kinds.count("web_search_tool_result") > 0
    assert session.state.window.outside
    assert problems(reply.request) == []


def test_a_result_that_loads_a_deferred_tool_outlasts_the_others_until_the_tool_is_gone():
    session = Offline(select=lambda state: Selection(tools=("look",) if "run" in state.prompt.tool_tokens else None))
    session.turn([user("Go.")], tools=TOOLS, model=MODEL, policy=policy(1500))
    loads = {"type": "tool_reference", "tool_name": "run"}
    session.turn(use(0, "", "fourfold_find_tools", query="run"), answers={"c0": Answer(content=(loads,))})
    for at in range(1, 25):
        reply = session.turn(use(at, prose(200, at)))
    assert reply.request["messages"][2]["content"][0]["content"] == [loads]
    assert problems(session.turn(use(99, "done"), tools=TOOLS[:1]).request) == []
