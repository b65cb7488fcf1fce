"""Some blocks cost many bytes and few tokens or none, so the budget alone does not keep a request small enough."""

from collections import defaultdict

from fourfold.core.window.content import recast, text_block
from fourfold.core.window.rules.limits import MB, limits_of, size_of_parts
from fourfold.core.window.rules.media_limits import FILL
from fourfold.core.window.rules.review import Mend, Review, edit
from fourfold.core.window.rules.waiting import open_calls
from fourfold_schemas.blocks import ResultBlock, ServerCallBlock, ServerResultBlock
from fourfold_schemas.errors import FourfoldError
from fourfold_schemas.window import Part


def within_size(review: Review) -> Mend | None:
    """Server calls that have ended leave, oldest first, with all that their code called.

    If that is not enough, code that still runs is told that its newest results were too large.
    """
    limit, size = limits_of(review.model).size - review.state.prompt.size, review.size
    if size <= limit:
        return None
    why = f"a request may have {limits_of(review.model).size // MB + 1} MB"
    parts: dict[int, Part] = dict(enumerate(review.parts))
    runs, waiting = _runs(review), open_calls(review.parts)
    touched: list[Part] = []
    for id, places in runs.items():
        if id not in waiting and size > limit * FILL:
            run = [parts.pop(at) for at in places]
            told = (
                f"[A call of {ServerCallBlock(run[0].block).name} is left out, since {why}. Its result: {run[-1].ref}]"
            )
            parts[places[0]] = recast(run[0], "repair", text_block(told))
            size, touched = size - size_of_parts(run), touched + run
    for at in sorted((at for id in waiting & runs.keys() for at in runs[id]), reverse=True):
        if size > limit and parts[at].is_result:
            size, touched = size - size_of_parts([parts[at]]), [*touched, parts[at]]
            block = ResultBlock.make(parts[at].as_result.call_id, f"The result is too large, since {why}.", True)
            parts[at] = parts[at].model_copy(update={"kind": "repair", "block": block})
    if size > limit:
        message = f"The window takes {size // MB} MB besides the prompt, and {why}. Lower the budget."
        raise FourfoldError.of("too_large", message, "policy.budget", stored=True)
    tokens = sum(part.tokens for part in touched)
    edits = [edit("dropped", f"server tools' calls and results, since {why}", touched, tokens)]
    return Mend(why, [parts[at] for at in sorted(parts)], edits, outside=tokens)


def _runs(review: Review) -> dict[str, list[int]]:
    """For each server call, the places of its parts: itself, what its code called and got, and its result."""
    runs: dict[str, list[int]] = defaultdict(list)
    runners: dict[str, str] = {}
    for at, part in enumerate(review.parts):
        if ServerCallBlock.matches(part.block):
            runs[ServerCallBlock(part.block).id].append(at)
        elif ServerResultBlock.matches(part.block):
            runs[ServerResultBlock(part.block).call_id].append(at)
        elif part.is_call and (runner := part.as_call.runner):
            runs[runners.setdefault(part.as_call.id, runner)].append(at)
        elif part.is_result and (runner := runners.get(part.as_result.call_id)):
            runs[runner].append(at)
    return runs
