"""A note that the conversation's own model writes, in answer to a question at the end of its window."""

from dataclasses import dataclass

from fourfold.core.compress.budget import Budget
from fourfold.core.compress.note.material import ShownText, material
from fourfold.core.compress.note.showing import shown
from fourfold.core.compress.note.summariser import FIELDS, REPLY_TOKENS, application_adds, unread
from fourfold.core.compress.note.verification import Written, verified
from fourfold.core.ports import read_output
from fourfold.core.window.attachments import wrapped
from fourfold_schemas.handover import Note

OPENING = "This is not the user, and not the next step of your task."
_QUESTION = """\
{opening} Old turns will be removed, and you will carry on from a handover note. Write that note now, in about \
{tokens} tokens. Call no tool. Below are the note so far, and the number and first words of each message since.

{fields}

Reply with this JSON object alone, where ITEM is {{"text": "...", "sources": [12]}}:
{{"rules": [ITEM], "done": [{{"text": "...", "sources": [12], "failed": false}}], "facts": [ITEM], \
"commitments": [ITEM], "corrections": [{{"old": ITEM, "new": ITEM}}], \
"conflicts": [{{"first": ITEM, "second": ITEM}}], "open": [ITEM]}}"""
_FIRST_CHARACTERS = 40
"""Enough to tell a message from its neighbours. The model has the rest in its window."""


@dataclass(frozen=True)
class NoteQuestion:
    text: str
    before: Note
    read: list[ShownText]
    aim: int

    @property
    def reply_tokens(self) -> int:
        return REPLY_TOKENS + 2 * self.aim

    def note(self, answer: str) -> Note:
        """Checked like any other. Raises `ModelError`."""
        return verified(read_output(Written, answer), self.before, self.read, 2 * self.aim)


def question_for(budget: Budget) -> NoteQuestion | None:
    """`budget` is that of the state whose window the model has just read."""
    before, parts = unread(budget.state)
    if not (read := material(parts, budget.room)):
        return None
    starts = (one._replace(text=" ".join(one.text[:_FIRST_CHARACTERS].split())).line for one in read)
    text = _QUESTION.format(opening=OPENING, tokens=budget.note, fields=FIELDS) + application_adds(budget.state)
    so_far = wrapped("note", "\n".join(map(shown, before.lines)) or "(empty)")
    return NoteQuestion("\n\n".join([text, so_far, wrapped("messages", "\n".join(starts))]), before, read, budget.note)
