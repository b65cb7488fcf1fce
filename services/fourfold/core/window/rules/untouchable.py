"""Some results are read by a program before any model sees them, so they stay exactly as they were published."""

from fourfold.core.window.content import inner
from fourfold_schemas.blocks import BrowserStateBlock, ToolReferenceBlock
from fourfold_schemas.window import Part


def is_untouchable(result: Part, call: Part | None) -> bool:
    """Whether a result may only leave together with its call: never minified, folded, excerpted or cleared.

    Such a result goes to the model's running code, or is the browser's state and nothing else, or loads tools.
    """
    if call is not None and call.as_call.runner:
        return True
    blocks = inner(result.block)
    return any(map(ToolReferenceBlock.matches, blocks)) or (
        bool(blocks) and all(map(BrowserStateBlock.matches, blocks))
    )
