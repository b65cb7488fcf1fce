from fourfold_schemas.selection import Selection
from tests.compressor.talk import TOOLS, hit, policy, prose, shown, texts, use
from tests.support.messages import assistant, unmarked, user
from tests.support.offline import Offline


def chat(budget, turns, **fields):
    session = Offline()
    session.turn([user("Hello there, friend.")], policy=policy(budget, own_tools=[]), **fields)
    for at in range(turns):
        session.turn([assistant(prose(40, at)), user(f"{at}: {prose(30, at)}")])
    return session


def recalled(number, **fields):
    return tuple(hit(f"h{at}", f"recalled {prose(25, at)}", speaker="Ann", **fields) for at in range(number))


def test_hits_go_before_the_question_in_their_order_of_claim_and_then_stay_put():
    session = chat(8000, 1)
    selection = Selection(
        history=recalled(1), passages=(hit("p", "A passage.", document="doc-1"),), memories=(hit("m", "A memory."),)
    )
    first = session.turn([assistant("Yes?"), user("Where?")], selection=selection)
    starts = [text.split("\n")[0] for text in texts(first.request["messages"][-1:])]
    assert starts == ["<fourfold_memories>", "<fourfold_passages>", "<fourfold_recalled>", "Where?"]
    second = session.turn([assistant("There."), user("And?")], selection=selection)
    assert unmarked(second.request["messages"]) == [
        *unmarked(first.request["messages"]),
        assistant("There."),
        user("And?"),
    ]
    assert [passage.document for passage in second.receipt.passages] == ["doc-1"]


def test_a_hit_never_comes_between_a_call_and_its_results():
    reply = chat(8000, 1, tools=TOOLS).turn(use(1, "done"), selection=Selection(memories=(hit("m", "A memory."),)))
    assert [block["type"] for block in reply.request["messages"][-1]["content"]] == ["tool_result", "text"]


def test_the_part_of_a_cut_message_that_is_still_in_view_is_not_recalled():
    session = chat(2000, 1)
    document = {"type": "document", "source": {"type": "text", "media_type": "text/plain", "data": prose(4000, 1)}}
    session.turn([assistant("Yes?"), user([document, {"type": "text", "text": "Who signed it?"}])])
    hits = (hit("a", "Who signed it?", n=5, strong=True), hit("b", "Signed by Ann.", n=5, strong=True))
    reply = session.turn([assistant("Hm."), user("Well?")], selection=Selection(history=hits))
    assert shown(reply).count("Who signed it?") == 1 and "Signed by Ann." in shown(reply)


def test_a_message_that_is_whole_in_the_window_is_not_recalled():
    reply = chat(8000, 3).turn([assistant("Yes?"), user("Where?")], selection=Selection(history=recalled(1, n=3)))
    assert "recalled" not in shown(reply)


def test_strong_hits_push_old_turns_out_of_a_chat_and_weak_ones_do_not():
    session, question = chat(2000, 22), [assistant("Yes?"), user("Where?")]
    weak = session.turn(question, selection=Selection(history=recalled(60)), mode="preview")
    assert not weak.receipt.rewritten
    strong = session.turn(question, selection=Selection(history=recalled(60, strong=True)))
    assert strong.receipt.reason == "strong search hits needed room"
    assert sum(part.tokens for part in session.state.window.parts if part.kind == "recalled") >= 1500


def test_an_agent_spends_little_on_recalled_turns():
    session = chat(2000, 2, tools=TOOLS)
    session.turn([assistant("Yes?"), user("Where?")], selection=Selection(history=recalled(60, strong=True)))
    assert 100 < sum(part.tokens for part in session.state.window.parts if part.kind == "recalled") <= 200


def test_a_withdrawn_hit_that_is_offered_again_is_shown_in_its_new_form():
    session = chat(8000, 4)
    session.turn([assistant("Yes?"), user("Where?")], selection=Selection(memories=(hit("m", "Lives in Oslo."),)))
    again = Selection(memories=(hit("m", "Lives in [retracted]."),), withdrawn=("m",))
    window = str(session.turn([assistant("There."), user("Where?")], selection=again).request)
    assert "[retracted]" in window
    assert "Oslo" not in window


def test_a_withdrawn_hit_leaves_and_takes_nothing_else_with_it():
    session = chat(8000, 20)
    session.turn([assistant("Yes?"), user("Where?")], selection=Selection(memories=(hit("m", "Lives in Oslo."),)))
    reply = session.turn([assistant("There."), user("And?")], selection=Selection(withdrawn=("m",)))
    assert reply.receipt.rewritten
    assert unmarked(reply.request["messages"]) == [message.published for message in session.messages]


def test_strong_passages_that_cannot_all_fit_are_read_against_the_question():
    session = Offline()
    passages = tuple(hit(f"p{at}", prose(300, at), document=f"doc-{at}", strong=True) for at in range(3))
    session.turn([user("Which lamp?")], policy=policy(900), selection=Selection(passages=passages))
    (read,) = session.draft.reads
    assert read.question == "Which lamp?"
    assert [line for line in read.text.splitlines() if line.startswith("#")] == ["# doc-0", "# doc-1", "# doc-2"]


def test_the_scratchpad_is_appended_when_it_changes_and_survives_rewrites():
    session = chat(1500, 1)
    for text in ("Step one.", "Step two."):
        reply = session.turn([assistant("Yes?"), user("Go on.")], scratchpad=text)
        assert text in shown(reply)
        assert not reply.receipt.rewritten
    for at in range(30):
        reply = session.turn([assistant(prose(90, at)), user("Go on.")])
    assert (shown(reply).count("Step one."), shown(reply).count("Step two.")) == (0, 1)
