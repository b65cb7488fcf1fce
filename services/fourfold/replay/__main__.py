"""Answers one question in a process of its own, so that a long log never holds up the gateway.

The input is a `WhatIf` or a `Why` on one line, and then an export. The output is the answer, or an `ErrorReply`.
"""

import os
import sys
from functools import partial

from pydantic import BaseModel, TypeAdapter

from fourfold.replay.changes import parse_changes
from fourfold.replay.explanation import explain
from fourfold.replay.export import Export
from fourfold.replay.moments import moments
from fourfold.replay.whatif import compare
from fourfold_schemas.errors import ErrorReply, FourfoldError
from fourfold_schemas.inspection import WhatIf, Why


def _answer() -> BaseModel:
    question: WhatIf | Why = TypeAdapter(WhatIf | Why).validate_json(sys.stdin.buffer.readline())
    try:
        export = Export(iter(partial(sys.stdin.buffer.read, 2**16), b""))
        if isinstance(question, Why):
            return explain(moments(export), question.turn, question.text)
        return compare(export.session, moments(export), parse_changes(question.set))
    except FourfoldError as failure:
        return ErrorReply(error=failure.error)


if __name__ == "__main__":
    os.nice(10)
    sys.stdout.buffer.write(_answer().model_dump_json().encode())
