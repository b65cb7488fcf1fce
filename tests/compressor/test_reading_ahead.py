"""Work on old steps is kept and done ahead, and no window depends on that."""

import pytest

from fourfold.core.compress.decision import NotQuick, compress
from fourfold.core.compress.record import sheets
from fourfold.core.compress.rewrite.ahead import is_worth_reading, readings
from fourfold.core.text.memo import forget_texts
from fourfold.core.window.state import evolve
from fourfold.core.write.admission import admit, ticket_for
from fourfold_schemas.selection import Selection
from fourfold_schemas.turns import Turn
from tests.compressor.talk import TOOLS, policy, prose, use
from tests.support.messages import user
from tests.support.offline import NOW, Offline


@pytest.fixture(scope="module")
def full():
    session = Offline()
    steps = [message for n in range(120) for message in use(n, f"Order ORD-{7000 + n} is late. {prose(300, n)}")]
    session.turn([user("Check every order."), *steps], tools=TOOLS, policy=policy(60_000))
    return session.state


def opened(state, **fields):
    turn = Turn(turn_id="next", messages=use("next", "Fine."), **fields)
    return evolve(state, admit(state, turn, ticket_for(turn, 99, NOW, timeout=0), NOW), 99)


def test_a_rewrite_is_the_same_whatever_was_kept_and_reads_nothing_that_was_read_ahead(full, monkeypatch):
    state, read, reading = opened(full, policy={"budget": 20_000}), [], sheets._sheet
    monkeypatch.setattr(sheets, "_sheet", lambda unit: read.append(unit.n) or reading(unit))
    forget_texts()
    cold = compress(state, Selection())
    assert cold.rewrite and len(read) > 80

    forget_texts()
    read.clear()
    assert is_worth_reading(full, 0) and not is_worth_reading(full, full.messages)
    for _, work in readings(full, 0):
        work()
    assert len(read) > 80  # Nothing outlived `forget_texts`.
    read.clear()
    assert compress(state, Selection()) == cold and read == []


def test_the_quick_way_extends_a_window_as_the_other_does_and_never_rewrites(full):
    assert compress(opened(full), Selection(), quick=True) == compress(opened(full), Selection())
    for changed in ({"policy": {"budget": 20_000}}, {"system": "Be brief."}):
        with pytest.raises(NotQuick):
            compress(opened(full, **changed), Selection(), quick=True)
