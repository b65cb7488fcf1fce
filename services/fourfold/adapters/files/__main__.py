"""The reading process. It answers one request after another, and is killed by any that passes its limits."""

import os
import resource
import signal
import sys
from contextlib import suppress

from fourfold.adapters.files.formats import load
from fourfold.adapters.files.process import OUT_OF_MEMORY, FileReply, FileRequest
from fourfold.core.ports import Unreadable


def main() -> None:
    requests, replies = sys.stdin.buffer, os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Nothing that a converter prints may pass for a reply.
    os.nice(10)
    sys.setrecursionlimit(10_000)  # Old pages leave hundreds of tags open.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    while line := requests.readline():
        request = FileRequest.model_validate_json(line)
        with suppress(ValueError):  # macOS has no such limit.
            resource.setrlimit(resource.RLIMIT_DATA, (request.memory, resource.getrlimit(resource.RLIMIT_DATA)[1]))
        signal.setitimer(signal.ITIMER_REAL, request.seconds)
        try:
            reply = _reply(request.name, requests.read(request.size)).model_dump_json().encode()
        except MemoryError:
            os._exit(OUT_OF_MEMORY)
        signal.setitimer(signal.ITIMER_REAL, 0)
        replies.writelines([b"%d\n" % len(reply), reply])
        replies.flush()


def _reply(name: str, data: bytes) -> FileReply:
    try:
        return FileReply(loaded=load(name, data))
    except Unreadable as error:
        return FileReply(refusal=str(error))


if __name__ == "__main__":
    main()
