"""What checking a window against the provider's rules costs, in one process and in CPU time."""

import time

from benchmarks.harness import compare
from fourfold.core.turn import Outside, propose
from fourfold.core.window.assembly import assemble
from fourfold.core.window.rules.book import conformed
from fourfold.core.write.admission import admit, ticket_for
from fourfold_schemas.turns import Turn
from tests.support.content import image, prose, tool
from tests.support.messages import assistant, call, result, user
from tests.support.offline import NOW, Offline

RUNS = 200


def _step(n: int, content: object) -> list[object]:
    return [assistant([call(f"c{n}", n=n)]), user([result(f"c{n}", content)])]


def _microseconds(steps: int, content: object) -> tuple[float, float]:
    """Checking one more step on a window of so many, and assembling that window."""
    session = Offline()
    history = [message for n in range(steps) for message in _step(n, content)]
    session.turn([user("Go."), *history], tools=[tool("look")], model="claude-opus-5-6", policy={"budget": 900_000})
    turn = Turn(turn_id="timed", messages=_step(steps, content))
    session.commit(admit(session.state, turn, ticket_for(turn, 0, NOW, 0), NOW))
    state = session.state
    draft, times = propose(state, 0, Outside()).draft, []
    for work in (lambda: conformed(state, {}, draft), lambda: assemble(state)):
        started = time.process_time()
        for _ in range(RUNS):
            work()
        times.append(1e6 * (time.process_time() - started) / RUNS)
    return times[0], times[1]


def main() -> None:
    (small, _), (large, assembly) = (_microseconds(steps, prose(1, 60)) for steps in (5, 1000))
    compare("The rules on a step: 2,000 blocks, against 10", large, small, "µs")
    compare("The same, against assembling that window", large, assembly, "µs")
    compare("The rules on a screenshot step: 200 images, against assembling", *_microseconds(200, [image()]), "µs")
