"""A turn's `context`: what holds only now, such as the open page. It is no message, so nothing is learnt from it."""

from collections.abc import Iterable

from fourfold.core.compress.budget import Budget
from fourfold.core.compress.editor import Editor
from fourfold.core.compress.shrink.excerpts import LEAST, quoting
from fourfold.core.window.attachments import wrapped
from fourfold.core.window.content import added
from fourfold_schemas.window import Part

_SHARE = 3
"""It may take the room divided by this."""
_NONE = wrapped("context", "The application's earlier context no longer holds.")


def context_part(budget: Budget, editor: Editor) -> Part | None:
    """The session's newest context, as it is shown."""
    context = budget.state.context
    if not (budget.final and context and context.text.strip()):
        return None
    text = f"From the application, as of message m{context.n}. It replaces any earlier context.\n{context.text}"
    part = added("context", 0, wrapped("context", text))
    if part.tokens <= (limit := max(LEAST, budget.room // _SHARE)):
        return part
    editor.warnings.append("The context takes more than a third of the room, so its middle is left out.")
    return quoting(part, text, limit, budget.pointer, "context")


def unshown(budget: Budget, context: Part | None, parts: Iterable[Part]) -> list[Part]:
    """What to add, if the last context among `parts` is not the newest."""
    if not (budget.final and budget.state.context):
        return []
    shown = [_NONE, *(part.block["text"] for part in parts if part.kind == "context")][-1]
    return [] if shown == (context.block["text"] if context else _NONE) else [context or added("context", 0, _NONE)]
