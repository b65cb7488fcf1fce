import asyncio
from contextlib import aclosing

import pytest

from fourfold.adapters.files import process
from fourfold.adapters.files.process import FileReader
from fourfold.core.ports import Unreadable
from tests.documents.samples import word

SLOW = b"<table>" + b"<tr><td>1<td>2" * 200_000


async def test_a_file_that_takes_too_much_memory_is_refused_and_the_next_is_read():
    async with aclosing(FileReader(most_memory=process.USUAL_MEMORY)) as reader:
        with pytest.raises(Unreadable, match="160 MB of memory"):
            await reader.read("acme", "a.docx", word("<w:p/>" * 3_000_000))
        assert (await reader.read("acme", "a.txt", b"Fine")).documents[0].text == "Fine"


async def test_a_file_that_takes_too_long_is_refused():
    async with aclosing(FileReader(seconds=0.2)) as reader:
        with pytest.raises(Unreadable, match=r"0\.2 seconds"):
            await reader.read("acme", "a.html", SLOW)


async def test_one_tenants_slow_files_leave_a_place_for_another():
    async with aclosing(FileReader()) as reader:
        slow = [asyncio.create_task(reader.read("acme", "a.html", SLOW)) for _ in range(4)]
        await asyncio.sleep(0)
        assert (await reader.read("other", "a.txt", b"Fine")).documents[0].text == "Fine"
        assert not any(task.done() for task in slow)
        for task in slow:
            task.cancel()
        await asyncio.wait(slow)
