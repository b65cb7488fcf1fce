import json

import pytest

from fourfold.core.compress.shrink.minify import minified
from fourfold.core.compress.shrink.tables import folded
from fourfold_schemas.errors import FourfoldError
from tests.compressor.talk import TOOLS, edits, policy, prose, results, shown, use
from tests.support.messages import assistant, user
from tests.support.offline import Offline

ROWS = [
    {"sku": f"SKU-{4000 + at}", "price": at + 0.25, "stock": {"shop": at, "depot": 2}, "live": True} for at in range(40)
]


def after(result, budget=4000, tool="look", **more):
    session = Offline()
    return session, session.turn([user("Find it."), *use(1, result, tool)], tools=TOOLS, policy=policy(budget, **more))


def test_single_line_json_loses_only_the_spaces_between_its_tokens():
    text = '{"a": 1.10, "b": "x,  y: \\" z\\\\", "c": [1e400, null], "a": "\\u00e9", "d": 12345678901234567890123}'
    assert (
        minified(text) == '{"a":1.10,"b":"x,  y: \\" z\\\\","c":[1e400,null],"a":"\\u00e9","d":12345678901234567890123}'
    )


@pytest.mark.parametrize(
    "text", [json.dumps(ROWS[:3], indent=2), "[1, 2] and more", "{not: json}", "\tdef f():  \r\n\t\tpass\n"]
)
def test_other_results_are_sent_byte_for_byte(text):
    assert results(after(text)[1]) == {"c1": text}


def test_the_receipt_names_a_compacted_result():
    _, reply = after(json.dumps(ROWS[:5]))
    assert json.loads(results(reply)["c1"]) == ROWS[:5]
    assert [edit.refs for edit in edits(reply, "compacted")] == [("m3",)]


def test_tables_and_folded_logs_are_for_the_tools_that_policy_names():
    log = "\n".join(["starting", *(f"fetched page {at} in {at * 7} ms" for at in range(30)), "ERROR disk full"])
    assert results(after(log, tool="look", fold_tools=["run"])[1])["c1"] == log
    assert results(after(log, tool="run", fold_tools=["run"])[1])["c1"].splitlines() == [
        "[Folded; exact text: fourfold_recall m3]",
        "starting",
        "fetched page 0 in 0 ms",
        "[… 28 similar lines …]",
        "fetched page 29 in 203 ms",
        "ERROR disk full",
    ]


def test_a_table_names_its_columns_once_and_quotes_what_could_break_a_row():
    rows = [*ROWS[:2], ROWS[2] | {"sku": "a|b\nc"}]
    assert folded(json.dumps({"shop": "North", "items": rows})).splitlines() == [
        "shop=North",
        "items [sku|price|stock(shop,depot)] all with live=true:",
        "SKU-4000|0.25|0,2",
        "SKU-4001|1.25|1,2",
        '"a|b\\nc"|2.25|2,2',
    ]


def test_an_oversized_file_keeps_whole_lines_from_both_ends_and_a_reference():
    lines = [f"    value_{at} = compute({at})" for at in range(400)]
    _, reply = after("\n".join(lines))
    kept = results(reply)["c1"].splitlines()
    (gap,) = [line for line in kept if line not in lines]
    assert (kept[0], kept[-1]) == (lines[0], lines[-1])
    assert gap.endswith(f"fourfold_recall m3 offset {len(chr(10).join(kept[: kept.index(gap)]))} …]")


def test_forty_parallel_results_fit_a_small_budget_as_references():
    steps = [use(at, prose(300, at)) for at in range(40)]
    batch = [{"role": side[0]["role"], "content": [m["content"][0] for m in side]} for side in zip(*steps, strict=True)]
    reply = Offline().turn([user("Find it."), *batch], tools=TOOLS, policy=policy(1600))
    assert all(f"m3.{at + 1}" in results(reply)[f"c{at}"] for at in range(40))


def test_a_placeholder_names_the_recall_tool_only_when_the_model_has_it():
    _, reply = after(prose(3000), own_tools=[])
    assert "stored as m3" in shown(reply)
    assert "fourfold_recall" not in shown(reply)


def test_a_huge_single_line_result_is_read_against_the_question_and_the_call():
    session, reply = after(json.dumps(ROWS * 40))
    (read,) = session.draft.reads
    assert (read.ref, read.question) == ("m3", "Find it.\nlook\n1")
    assert "SKU-4000|0.25" in results(reply)["c1"]
    assert reply.tokens < 1500


@pytest.mark.parametrize("shape", ["{question}\n\n{text}", "{text}\n\n{question}", "{text} {question}"])
def test_a_question_at_either_end_of_a_huge_text_survives(shape):
    session, question = Offline(), "Which lamp is the brightest?"
    reply = session.turn([user(shape.format(question=question, text=prose(20_000)))], policy=policy(1000))
    assert question in shown(reply)
    assert question in session.draft.reads[0].question


def test_a_lone_document_is_read_into_all_the_room_that_is_left():
    session = Offline()
    document = {"type": "document", "source": {"type": "text", "media_type": "text/plain", "data": prose(9000)}}
    session.turn([user([document, {"type": "text", "text": "Who?"}])], policy=policy(1200, own_tools=[]))
    assert [(read.ref, read.question, read.tokens) for read in session.draft.reads] == [("m1.1", "Who?", 1195)]


def test_an_image_that_cannot_fit_leaves_a_reference():
    image = {"type": "image", "source": {"type": "url", "url": "https://example.com/a.png"}}
    reply = Offline().turn([user([image, {"type": "text", "text": "What is this?"}])], policy=policy(1000))
    assert shown(reply) == "[Image too large to show; fourfold_recall m1.1]\nWhat is this?"


def test_pins_that_cannot_fit_are_named_and_the_session_goes_on_under_a_larger_budget():
    session = Offline()
    pins = [message for at in range(6) for message in (user(prose(150, at), pin=True), assistant("Noted."))]
    with pytest.raises(FourfoldError, match="Pinned messages take") as failure:
        session.turn([*pins, user("Go.")], policy=policy(800))
    assert (failure.value.error.type, failure.value.error.stored) == ("over_budget", True)
    reply = session.turn(policy={"budget": 2000})
    assert all(prose(150, at) in shown(reply) for at in range(6))
