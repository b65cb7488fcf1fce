import gzip

import pytest

from tests.replay.logs import read
from tests.replay.test_recorded import EXPORTS
from tests.support.anthropic_rules import problems
from tests.support.messages import assistant, user
from tests.support.offline import Offline
from tests.support.openai_rules import chat_problems


@pytest.mark.parametrize("file", EXPORTS, ids=lambda file: file.name)
def test_a_session_stored_in_the_first_layout_goes_on_in_the_current_one(file):
    session = Offline()
    *_, last = read(gzip.decompress(file.read_bytes()))
    session.state = last.state
    request = session.turn([assistant("Yes."), user("And now?")], policy={"budget": 50_000}).request
    assert (last.state.window.frame.layout, session.state.window.frame.layout) == (1, 2)
    assert (chat_problems if last.state.setup.format == "openai" else problems)(request) == []
    assert "cache_control" not in request
