"""Answers one question in a process of its own, so that a long log never holds up the gateway.

The input is a `WhatIf` or a `Why` on one line, and then an export. The output is the answer, or an `ErrorReply`.
"""

import os
import sys
from functools import partial

from pydantic import TypeAdapter

from fourfold.replay.changes import parse_changes
from fourfold.replay.explanation import explain
from fourfold.replay.export import Export
from fourfold.replay.playback import play_back
from fourfold.replay.whatif import compare
from fourfold_schemas.errors import ErrorReply, FourfoldError
from fourfold_schemas.inspection import WhatIf, Why


def _answer() -> str:
    question: WhatIf | Why = TypeAdapter(WhatIf | Why).validate_json(sys.stdin.buffer.readline())
    try:
        export = Export(iter(partial(sys.stdin.buffer.read, 2**16), b""))
        if isinstance(question, Why):
            return explain(play_back(export), question.turn, question.text).model_dump_json()
        return compare(export.session, play_back(export), parse_changes(question.set)).model_dump_json()
    except FourfoldError as failure:
        return ErrorReply(error=failure.error).model_dump_json(include={"error"})


if __name__ == "__main__":
    os.nice(10)
    sys.stdout.buffer.write(_answer().encode())
