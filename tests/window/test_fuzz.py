"""Whatever arrives, the readers give a window or a typed error."""

import json

from hypothesis import given, settings
from hypothesis import strategies as st

from fourfold.adapters.jetstream.inbox import read_turn
from fourfold.cli.transcripts import format_of, read_transcript, turns_of
from fourfold_schemas.errors import FourfoldError
from fourfold_schemas.log import Commit
from tests.support.offline import NOW, Offline

TYPES = """text tool_use tool_result image document search_result thinking redacted_thinking image_url file input_audio
refusal compaction server_tool_use tool_reference function custom base64 content url message""".split()
FIELDS = """text id name input tool_use_id content source data url image_url file file_data input_audio function
arguments citations call_id output
title signature thinking is_error cache_control refusal input_schema parameters custom""".split()

scalars = st.none() | st.booleans() | st.integers() | st.sampled_from(["", " ", "a", "{}", "fourfold_recall", "m1"])
typed = st.fixed_dictionaries({"type": st.sampled_from(TYPES)})
values = st.recursive(
    scalars | st.text(max_size=5),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.builds(dict.__or__, st.dictionaries(st.sampled_from(FIELDS), inner, max_size=3), typed)
    ),
    max_leaves=6,
)
SOUND = {
    "text": "a",
    "id": "a",
    "name": "a",
    "input": {},
    "tool_use_id": "a",
    "source": {"type": "text", "data": "a"},
    "image_url": {"url": "a"},
    "file": {},
}
blocks = st.builds(
    lambda kind, odd: SOUND | kind | odd, typed, st.dictionaries(st.sampled_from(FIELDS), values, max_size=2)
)
messages = st.fixed_dictionaries(
    {
        "role": st.sampled_from(["user", "assistant", "user", "assistant", "system", "tool"]),
        "content": st.lists(blocks, max_size=3) | st.text(max_size=5) | st.none(),
    },
    optional={"tool_calls": st.lists(blocks, max_size=1), "tool_call_id": scalars, "refusal": values, "pin": scalars},
)
turns = st.fixed_dictionaries(
    {"messages": st.lists(messages, max_size=3), "format": st.sampled_from(["anthropic", "openai", "responses"])},
    optional={
        "system": st.lists(blocks, max_size=1),
        "tools": st.lists(blocks, max_size=1),
        "mode": st.sampled_from(["append", "preview"]),
        "policy": st.fixed_dictionaries({"budget": st.integers(1, 400)}),
    },
)


@settings(max_examples=120)
@given(st.lists(turns, min_size=1, max_size=4))
def test_any_turn_gives_a_window_that_the_log_can_hold_or_a_typed_error(bodies):
    session = Offline()
    for body in bodies:
        try:
            read_turn(json.dumps(body).encode())
            session.turn(**body)
        except FourfoldError as refusal:
            assert not refusal.error.transient
    for event in session.events:
        commit = Commit(release="0", at=NOW, event=event)
        assert Commit.model_validate_json(commit.model_dump_json()).model_dump_json() == commit.model_dump_json()


@given(st.binary(max_size=40) | (values | turns | st.lists(messages)).map(lambda value: json.dumps(value).encode()))
def test_any_bytes_are_read_or_refused(data):
    for read in (read_turn, lambda data: (format_of(body := read_transcript(data)), list(turns_of(body["messages"])))):
        try:
            assert read(data)
        except FourfoldError as refusal:
            assert refusal.error.type == "invalid_request"
