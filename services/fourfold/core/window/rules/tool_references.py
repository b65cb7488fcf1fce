"""A reference names a tool that the request declares, and a result that holds references holds nothing else."""

from collections.abc import Container

from fourfold.core.window.content import block_tokens, inner, recast, text_block
from fourfold.core.window.frame import tool_name
from fourfold.core.window.loading import loaded_by
from fourfold.core.window.rules.review import Mend, Review, repair
from fourfold_schemas.base import Json
from fourfold_schemas.blocks import ToolChangeBlock, ToolReferenceBlock
from fourfold_schemas.window import Part


def declared_and_alone(review: Review) -> Mend | None:
    """What else such a result held follows it, and `paired` then puts that after the other results."""
    if not any(map(_refers, review.fresh)):
        return None
    frame = review.frame
    declared = {*(review.state.prompt.tool_tokens if frame.tools is None or frame.deferred else frame.tools)}
    declared.update(str(tool_name(tool)) for tool in frame.own_tools)
    parts, touched = list(review.parts[: review.start]), []
    for at, part in enumerate(review.parts):
        match part.block:
            case {"tool": {"definition": {"name": str(name)}}}:
                declared.add(name)
        if at >= review.start:
            mended = _mended(part, declared) if _refers(part) else [part]
            touched += [part] * (mended != [part])
            parts += mended
    detail = "A reference to a tool was undeclared or mixed with other content, and was set apart."
    return repair(detail, parts, touched) if touched else None


def _refers(part: Part) -> bool:
    """Assembly sees to Fourfold's own answers."""
    return part.kind != "answer" and (ToolChangeBlock.matches(part.block) or bool(loaded_by(part.block)))


def _mended(part: Part, declared: Container[str]) -> list[Part]:
    block = part.block
    if ToolChangeBlock.matches(block):
        name = ToolChangeBlock(block).tool_name
        return [part] if name is None or name in declared else [_with(part, _gone(name))]
    lost = [name for name in loaded_by(block) if name not in declared]
    if not part.is_result:
        found = [item for item in block["content"]["tool_references"] if _loads(item, declared)]
        return [_with(part, block | {"content": block["content"] | {"tool_references": found}}) if lost else part]
    references = [item for item in inner(block) if _loads(item, declared)]
    rest = [item for item in inner(block) if not ToolReferenceBlock.matches(item)] + list(map(_gone, lost))
    if not (references and rest):
        return [_with(part, block | {"content": rest}) if rest else part]
    shown = [recast(part, "repair", item) for item in rest]
    return [_with(part, block | {"content": references}), *shown]


def _loads(item: object, declared: Container[str]) -> bool:
    return (
        isinstance(item, dict) and ToolReferenceBlock.matches(item) and ToolReferenceBlock(item).tool_name in declared
    )


def _gone(name: str) -> Json:
    return text_block(f"[Tool {name} is not on offer now]")


def _with(part: Part, block: Json) -> Part:
    """The part's price includes the tools that it loads."""
    tokens = max(0, part.tokens - block_tokens(part.block)) * bool(loaded_by(block)) + block_tokens(block)
    return part.model_copy(update={"block": block, "tokens": tokens})
