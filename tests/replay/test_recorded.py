"""Logs that were written in the past still give the very windows that were handed out. See record.py."""

import gzip
import json

import pytest

from fourfold.replay.views import view_of
from tests.replay.logs import read
from tests.replay.record import RECORDED, digest

EXPORTS = sorted(RECORDED.glob("*/*.jsonl.gz"))


@pytest.mark.parametrize("file", EXPORTS, ids=lambda file: f"{file.parent.name}/{file.name}")
def test_a_recorded_session_rebuilds_byte_for_byte(file):
    given = json.loads(file.with_suffix("").with_suffix(".json").read_text())
    ends = [m for m in read(gzip.decompress(file.read_bytes())) if m.turn_id in given and not m.state.open]
    assert {moment.turn_id: digest(view_of(moment).reply) for moment in ends} == given


def test_the_recordings_cover_each_kind_of_commit_and_both_formats():
    seen = set()
    for moment in (moment for file in EXPORTS for moment in read(gzip.decompress(file.read_bytes()))):
        seen |= {moment.event.type, moment.state.setup.format, *(part.kind for part in moment.state.window.parts)}
    assert seen >= {"accepted", "found", "joined", "windowed", "failed", "noted", "anthropic", "openai"}
    assert seen >= {"message", "answer", "finding", "note", "scratchpad", "recalled", "passages", "memories"}
