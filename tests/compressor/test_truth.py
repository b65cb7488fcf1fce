"""Nothing misleads, over generated conversations with approvals, failures, repeats, corrections and reminders."""

import json
import random
import re

import pytest

from tests.compressor.talk import TOOLS, policy, prose, shown, texts
from tests.support.messages import assistant, call, result, user
from tests.support.offline import Offline

LANGUAGES = [
    (
        "Could we wipe {0}?",
        "Shall I trim only {0}?",
        "Yes {0}",
        "Finished {0}.",
        "Leave the {0} {1} alone.",
        "The {0} {1} is free again {2}.",
    ),
    (
        "Können wir {0} löschen?",
        "Soll ich nur {0} kürzen?",
        "Ja {0}",
        "Fertig {0}.",
        "Finger weg von {0} {1}.",
        "{0} {1} ist wieder frei {2}.",
    ),
    (
        "{0} を消せますか？",
        "{0} だけ削りますか？",
        "はい {0}",
        "{0} 完了。",
        "{0} {1} は禁止。",
        "{0} {1} は解禁 {2}。",
    ),
]


class Story:
    """Each event has a word of its own. `needs` says which may not be shown without which."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.format = self.random.choice(["anthropic", "openai"])
        self.ask, self.offer, self.yes, self.done, self.ban, self.lift = self.random.choice(LANGUAGES)
        self.words, self.needs, self.bans, self.failure = 0, [], [], None
        self.request, self.newest = "Begin the clean-up.", None

    def word(self):
        self.words += 1
        return "zq" + "".join(self.random.choices("bcdfghklmnprtvw", k=6))

    def filler(self):
        return prose(self.random.choice([3, 30, 150]), self.words)

    def step(self, tool, arguments, output, failed=False):
        id, self.newest = f"c{self.word()}", output
        reminders = [f"<system-reminder>{self.filler()}</system-reminder>"] * (self.random.random() < 0.4)
        if self.format == "anthropic":
            after = [{"type": "text", "text": reminder} for reminder in reminders]
            return [assistant([call(id, tool, **arguments)]), user([result(id, output) | {"is_error": failed}, *after])]
        made = {"id": id, "type": "function", "function": {"name": tool, "arguments": json.dumps(arguments)}}
        answer = {"role": "tool", "tool_call_id": id, "content": output}
        return [assistant(None, tool_calls=[made]), answer, *map(user, reminders)]

    def say(self, reply, words):
        self.request, self.newest = words, None
        return [assistant(reply), user(words)]

    def approval(self):
        asked, offered, agreed, target, verdict, ended = (self.word() for _ in range(6))
        yield self.say(self.filler(), self.ask.format(asked))
        yield self.say(f"{self.filler()} {self.offer.format(offered)}", self.yes.format(agreed))
        self.needs += [(agreed, offered), (offered, agreed)]
        failed = self.random.random() < 0.5
        yield self.step("run", {"target": target}, f"Error: {verdict}" if failed else f"Done {verdict}", failed)
        self.needs += [(target, verdict), (agreed, verdict)]
        yield self.say(self.done.format(ended), f"Go on {self.word()}.")
        self.needs += [(agreed, ended)]

    def test_run(self):
        word, failed = self.word(), self.random.random() < 0.6
        output = f"collected 9 items\n{self.filler()}\n{'1 failed, 8' if failed else '9'} passed {word}"
        yield self.step("run", {"command": "make check"}, output, failed)
        self.needs = [(earlier, word if later == self.failure else later) for earlier, later in self.needs]
        self.needs += [(self.failure, word)] * bool(self.failure)
        self.failure = word

    def rule(self):
        if self.bans and self.random.random() < 0.5:
            subject, lifted = self.bans.pop(0), self.word()
            yield self.say(self.filler(), f"{self.filler()} {self.lift.format(*subject, lifted)} {self.filler()}")
            self.needs.append((self.ban.format(*subject), lifted))
        else:
            self.bans.append(subject := (self.word(), self.word()))
            yield self.say(self.filler(), self.ban.format(*subject))

    def read(self):
        lines = (prose(8, at) for at in range(self.random.choice([5, 30])))
        yield self.step("look", {"path": f"src/{self.word()}.py"}, "\n".join([self.word(), *lines]))

    def turns(self, events):
        for _ in range(events):
            yield from self.random.choice([self.approval, self.test_run, self.rule, self.read, self.read])()


def check_every_message_is_shown_or_its_gap_is_marked(session):
    """A message is in the window, in the record, in a marked gap, or was only a reminder."""
    window = session.state.window
    covered = {part.n for part in window.parts if part.ref}
    covered |= {n for unit in window.carry.record if unit.shown is not None for n in range(unit.n, unit.last + 1)}
    for part in (part for part in window.parts if part.kind == "note"):
        for first, last in re.findall(
            r"^\[m(\d+)(?: to m(\d+))? left out[ ,a-z]*\]$", part.block["text"], re.MULTILINE
        ):
            covered.update(range(int(first), int(last or first) + 1))
    for message in (message for message in session.messages if message.n not in covered):
        assert message.published["content"].startswith("<system-reminder>")


@pytest.mark.parametrize("seed", range(12))
def test_nothing_is_shown_without_its_question_its_outcome_or_its_correction(seed):
    story, session = Story(seed), Offline()
    budget = story.random.choice([2000, 3000, 6000])
    session.turn([user(story.request)], tools=TOOLS, format=story.format, policy=policy(budget))
    for messages in story.turns(70):
        reply = session.turn(messages)
        window, said = shown(reply), texts(reply.request["messages"])
        assert [(first, second) for first, second in story.needs if first in window and second not in window] == []
        assert story.request in said and (story.newest is None or story.newest in said)
        check_every_message_is_shown_or_its_gap_is_marked(session)
    assert "<fourfold_handover>" in window and len(story.needs) > 20
