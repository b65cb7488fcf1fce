from fourfold.core.window.rules import open_calls
from tests.support.messages import assistant, call, result, user
from tests.support.offline import Offline

CODE = {"type": "server_tool_use", "id": "srv_1", "name": "code_execution", "input": {"code": "await look()"}}
DONE = {"type": "code_execution_tool_result", "tool_use_id": "srv_1", "content": {"stdout": "7"}}
FROM_CODE = call("q") | {"caller": {"type": "code_execution_20260120", "tool_id": "srv_1"}}


def test_paused_code_and_its_calls_are_open_until_it_answers():
    session = Offline()
    session.turn([user("Total it."), assistant([CODE, FROM_CODE]), user([result("q", "[3, 4]")])])
    assert open_calls(session.state.window.parts) == {"srv_1", "q"}
    session.turn([assistant([DONE]), user("Thanks.")])
    assert open_calls(session.state.window.parts) == set()
