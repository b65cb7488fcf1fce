from tests.support.anthropic_rules import problems
from tests.support.anthropic_server import AnthropicServer
from tests.support.content import prose, system, text, tool
from tests.support.messages import assistant, call, dump, result, user
from tests.support.offline import Offline

BEDROCK = "us.anthropic.claude-opus-4-6-v1"


def test_a_turn_of_many_blocks_still_reads_the_previous_window_from_cache():
    session = Offline()
    first = session.turn([user(prose(1, 600))], system="Help.", model=BEDROCK).request
    second = session.turn([assistant([text(f"Point {n}.") for n in range(30)]), user("So?")]).request
    with AnthropicServer() as server:
        written = server.usage(first, store=True)["cache_creation_input_tokens"]
        usage = server.usage(second, store=True)
    assert (usage["cache_read_input_tokens"], usage["input_tokens"]) == (written, 0)
    assert problems(second | {"model": BEDROCK}) == []


def test_a_message_for_one_turn_is_not_marked():
    request = Offline().turn([user("Go."), system("Be brief.", clear_at="next_user_message")]).request
    assert ["cache_control" in dump(message) for message in request["messages"]] == [True, False]


def test_the_callers_marks_give_way_to_keep_the_limit():
    session, mark = Offline(), {"cache_control": {"type": "ephemeral"}}
    session.turn([user("Go.")], system=[text(f"Rule {n}.", **mark) for n in range(4)])
    assert dump(session.turn([assistant("Done."), user("Good.")]).request).count("cache_control") == 4


def test_a_rewrite_that_adds_to_the_record_reads_the_old_one_from_cache():
    session, kept = Offline(), []
    session.turn([user("Go.")], system="Help.", policy={"budget": 12_000, "token_scale": 1}, tools=[tool("look")])
    with AnthropicServer() as server:
        for n in range(60):
            reply = session.turn([assistant([call(f"c{n}", n=n)]), user([result(f"c{n}", prose(n, 500))])])
            read, claims = server.usage(reply.request, store=True)["cache_read_input_tokens"], reply.receipt.claims
            if reply.receipt.rewritten and reply.receipt.cached_tokens > claims["system"] + claims["tools"]:
                kept.append(read / reply.receipt.cached_tokens)
    assert kept and min(kept) > 0.9
