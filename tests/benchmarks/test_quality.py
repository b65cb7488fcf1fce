"""The quality harness gives figures that can be worked out by hand."""

import gzip
import json

import pytest

from benchmarks.quality import search
from benchmarks.quality.__main__ import main
from benchmarks.quality.data import Folder
from benchmarks.quality.measures import Bill, unanswered
from benchmarks.quality.methods import in_process, replies, through
from benchmarks.quality.reading import size
from benchmarks.quality.runs import Budget, score
from benchmarks.quality.seeded import _as_anthropic


def said(role, content):
    return {"role": role, "content": content}


def step(id, result, **arguments):
    return [
        said("assistant", [{"type": "tool_use", "id": id, "name": "editor", "input": arguments}]),
        said("user", [{"type": "tool_result", "tool_use_id": id, "content": result}]),
    ]


RUN = {
    "id": "run",
    "system": "Work in src/shop.",
    "tools": [{"name": "editor", "description": "Edit files.", "input_schema": {"type": "object"}}],
    "messages": [
        said("user", "Mend the total in cart.py"),
        *step("a", "     1\ttotal = 0\n     2\tpay(total)", path="cart.py", folder="src/shop"),
        *step("b", "Two tests fail on empty carts", command="test"),
        *step("c", "Saved", path="cart.py", old_str="total = 0\npay(total)"),
        said("assistant", "Done."),
    ],
}
PROBES = [
    {"run": "run", "at": 5, "evidence": [["Not in the run at all"], ["Two tests fail"]]},
    {"run": "run", "at": 5, "evidence": [["Two tests fail", "Mend the total"]]},
]


def last_step_only(transcript, budget):
    for at in replies(transcript):
        yield transcript | {"messages": transcript["messages"][max(0, at - 2) : at]}


def write(path, *records):
    data = "".join(json.dumps(record) + "\n" for record in records).encode()
    path.write_bytes(gzip.compress(data) if path.suffix == ".gz" else data)


def test_a_forgetful_window_loses_values_statements_and_edits():
    tally = score(last_step_only, [RUN], Budget(2000), PROBES)
    assert str(tally).startswith("values lost 50.0% of 2; stated 50.0% of 2; edits in view 0.0% of 1; cost ")
    assert [tally.faults[name] for name in ("invalid", "opening request lost", "over budget")] == [3, 3, 0]
    assert score(last_step_only, [RUN], Budget(10)).faults["over budget"] == 4


def test_a_run_that_fits_loses_nothing_in_process_or_served(client):
    for method in (in_process, through(client)):
        line = str(score(method, [RUN], Budget(2000, beyond_setup=True), PROBES))
        assert line.startswith("values lost 0.0% of 2; stated 100.0% of 2; edits in view 100.0% of 1; cost ")
        assert line.endswith("faults: none")


def test_only_an_unchanged_prefix_is_cheap():
    first, second, bill = said("user", "one two"), said("assistant", "six ten"), Bill()
    assert size({"messages": [first]}) == size({"messages": [second]}) == 5
    prices = [bill.price({"messages": messages}) for messages in ([first], [first, second], [second, second])]
    assert prices == pytest.approx([6.25, 6.75, 12.5])


def test_a_message_without_its_reply_is_unanswered():
    history = [said(("user", "assistant")[at % 2], text) for at, text in enumerate("abcde")]
    assert unanswered({"messages": history}, history) == 0
    assert unanswered({"messages": history[::2]}, history) == 1


def test_chat_completions_transcripts_are_measured_too():
    call = {"id": "a", "type": "function", "function": {"name": "editor", "arguments": '{"path": "cart.py"}'}}
    messages = [said("system", "Be brief."), said("user", "Open cart.py"), {"role": "assistant", "tool_calls": [call]}]
    saved = {"messages": messages, "tools": [{"type": "function", "function": {"name": "editor"}}]}
    tally = score(in_process, [_as_anthropic(saved)], Budget(2000))
    assert str(tally).startswith("values lost 0.0% of 1;") and str(tally).endswith("faults: none")


def test_recall_counts_the_evidence_that_fits(client, tmp_path):
    texts = {"short": "My bicycle is green.", "long": " ".join(f"word{n}" for n in range(3000))}
    messages = [said("user", texts["long"]) | {"id": "long"}, said("assistant", texts["short"]) | {"id": "short"}]
    conversation = {
        "messages": [message | {"at": "2024-05-01T10:00:00"} for message in messages],
        "questions": [{"question": "What colour is the bicycle?", "evidence": list(texts)}],
    }
    assert str(search.recall(client, [conversation], Folder(tmp_path))) == "evidence recalled 50.0% of 1; faults: none"


@pytest.mark.parametrize(("half", "figures"), [("even", "of 4; stated 100.0% of 2; e"), ("odd", "of 2; edits")])
def test_the_command_takes_a_half_of_a_folder(tmp_path, capsys, half, figures):
    write(tmp_path / "transcripts.mine.jsonl.gz", RUN, RUN | {"id": "second"}, RUN | {"id": "third"})
    write(tmp_path / "probes.jsonl", *PROBES)
    main([str(tmp_path), "coding", "--sets", "mine", "--method", "core", "--half", half])
    assert capsys.readouterr().out.startswith(f"coding (mine): values lost 0.0% {figures}")


def test_missing_or_misshapen_data_is_named(tmp_path):
    with pytest.raises(SystemExit, match="no data for coding"):
        main([str(tmp_path), "coding", "--method", "core"])
    write(tmp_path / "transcripts.mini-swe.jsonl", RUN, {"id": "empty"})
    with pytest.raises(SystemExit, match=r"record 2, .*'messages' is a required"):
        main([str(tmp_path), "coding", "--method", "core"])
