from tests.support.anthropic_rules import problems
from tests.support.content import citing, document, dropped, hit, prose, text, tool
from tests.support.messages import assistant, call, dump, result, user
from tests.support.offline import Offline
from tests.window.rules.proposals import rewritten, without


def test_a_citation_is_renumbered_with_its_source_and_leaves_with_it():
    session = Offline()
    request = session.turn(
        [user("Go."), assistant("Yes."), user([document("A", "One."), document("B", "Two."), text("So?")])]
    ).request
    cited = [citing(request, "document", 0), citing(request, "document", 1)]
    reply = rewritten(session, without("m3.1"), [assistant(cited), user("Good.")])
    first, second = reply.request["messages"][3]["content"]
    assert (first, second["citations"][0]["document_index"], problems(reply.request)) == (text("So it says."), 0, [])
    assert dropped(reply)["citations whose sources are not in the window"] == ("m4.1",)


def test_citations_point_at_their_search_results_through_rewrites():
    session, most = Offline(), 0
    session.turn([user("Help.")], tools=[tool("look")], policy={"budget": 5000})
    for n in range(10):
        request = session.turn(
            [assistant([call(f"c{n}", n=n)]), user([result(f"c{n}", [hit(f"kb/{n}", prose(n, 400))])])]
        ).request
        request = session.turn([assistant([citing(request, "search_result")]), user(f"And {n}?")]).request
        most = max(most, dump(request).count("search_result_index"))
        assert problems(request) == []
    assert session.state.window.outside and most > 1


def test_a_history_from_elsewhere_is_renumbered_by_its_labels():
    stale = text("So.", citations=[{"type": "search_result_location", "search_result_index": 4, "source": "kb/1"}])
    request = Offline().turn([user([hit("kb/1", "One."), text("So?")]), assistant([stale]), user("Good.")]).request
    assert request["messages"][1]["content"][0]["citations"][0]["search_result_index"] == 0
