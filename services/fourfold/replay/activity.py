"""One line about one commit, for the live stream."""

from collections import Counter
from typing import assert_never

from fourfold.core.window.content import published_total
from fourfold_schemas.log import Accepted, Erased, Event, Failed, Found, Joined, Noted, Revised, Windowed, Withdrawn


def summary(event: Event) -> str:
    match event:
        case Accepted(ticket=ticket, messages=messages, plan=plan):
            tokens = published_total(messages)
            planned = f", subtasks {len(plan.tasks)}" if plan else ""
            return f"{ticket.turn_id}: {ticket.mode}, messages {len(messages)}, raw tokens {tokens:,}{planned}"
        case Windowed(receipt=receipt):
            facts = [
                f"{receipt.tokens:,} of {receipt.budget:,} tokens, {receipt.cached_tokens:,} cached",
                receipt.reason and f"rewritten: {receipt.reason}",
                ", ".join(dict.fromkeys(edit.type for edit in receipt.edits)),
                *receipt.warnings,
            ]
            return "; ".join(filter(None, facts))
        case Found():
            return f"subtask {event.index + 1}: {event.finding.status}"
        case Joined():
            return ", ".join(f"{n} {status}" for status, n in Counter(f.status for f in event.findings).items())
        case Failed():
            return f"{event.error.type}: {event.error.message}"
        case Noted():
            return f"a note through message {event.note.through}"
        case Withdrawn():
            return f"{event.cause}: {', '.join(f'm{n}' for n in event.numbers.each())}"
        case Revised():
            return f"an erased message {'was' if event.done else 'is being'} taken out of the log"
        case Erased():
            return "the session was erased"
        case _:
            assert_never(event)
