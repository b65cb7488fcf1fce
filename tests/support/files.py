"""Looking for text in a data folder, where most of it is compressed."""

import re
from contextlib import suppress

import zstandard

from fourfold.adapters.index import payload_file
from fourfold.adapters.jetstream import bodies


def readable(data):
    """The bytes, and then whatever can be unpacked from anywhere within them."""
    found = [data]
    for frame in re.finditer(re.escape(zstandard.FRAME_HEADER), data):
        for packer in (bodies.PACKER, payload_file.PACKER):
            with suppress(zstandard.ZstdError):
                found.append(packer.unpack(memoryview(data)[frame.start() :]))
    return b"\n".join(found)
