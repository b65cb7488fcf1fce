"""The plain selection, for a turn that the selector failed on or had no time for."""

from fourfold.core.select.toolset import Toolset, is_narrowed
from fourfold_schemas.log import State
from fourfold_schemas.selection import Selection

WARNING = "The selector failed or ran out of time, so its plain fallback left out memories, passages and recall."


def plain_selection(state: State) -> Selection:
    """What was retrieved earlier leaves too, since nothing has checked that it is still true and allowed."""
    return Selection(
        tools=Toolset(state).names(()) if is_narrowed(state) else None,
        withdrawn=tuple(dict.fromkeys(source for part in state.window.parts for source in part.sources)),
        warnings=(WARNING,),
        fallback=True,
    )
