import pytest

from tests.chaos.history import History, Session, Turn, check


def window(text):
    return {"request": {"messages": [{"role": "user", "content": text}]}, "receipt": {"rewritten": True}}


def sound_history():
    turns = [Turn(text, [text], [window(text)], window(text), window(text)["request"], text) for text in ("one", "two")]
    return History(2, 1, [Session("s", turns, ["one", "two"])], ["kill writer"])


def fail_every_turn(history):
    for turn in history.sessions[0].turns:
        turn.heard, turn.recorded = [], {"error": {"type": "deadline"}}


def never_rewrite(history):
    for turn in history.turns:
        turn.heard, turn.recorded["receipt"] = [], {"rewritten": False}


DAMAGE = {
    "lost": lambda history: history.sessions[0].transcript.pop(),
    "doubled": lambda history: history.sessions[0].transcript.append("two"),
    "reordered": lambda history: history.sessions[0].transcript.reverse(),
    "unanswered": lambda history: setattr(history.sessions[0].turns[0], "recorded", None),
    "two different replies": lambda history: history.sessions[0].turns[0].heard.append(window("other")),
    "wrong window": lambda history: vars(history.sessions[0].turns[0]).update(heard=[], recorded=window("two")),
    "does not replay": lambda history: setattr(history.sessions[0].turns[0], "replayed", None),
    "invalid": lambda history: history.sessions[0].turns[0].faults.append("a call without a result"),
    "broken": lambda history: history.broken.append("erasure"),
    "no progress: 0 errands": lambda history: setattr(history, "planned_errands", 1),
    "too gentle: 0 rewrites": never_rewrite,
    "no progress": fail_every_turn,
    "too gentle": lambda history: history.faults.clear(),
}


@pytest.mark.parametrize("problem", DAMAGE)
def test_the_checker_names_each_broken_promise(problem):
    history = sound_history()
    assert check(history) == []
    DAMAGE[problem](history)
    assert check(history)[0].startswith(problem)
