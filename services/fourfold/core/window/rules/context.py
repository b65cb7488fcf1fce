"""Each turn's context stays put while the window only grows. At any rewrite, only the newest survives."""

from fourfold.core.window.rules.review import Mend, Review


def newest_context(review: Review) -> Mend | None:
    older = [at for at, part in enumerate(review.parts) if part.kind == "context"][:-1] if review.rewritten else []
    if not older:
        return None
    return Mend("older context left", [part for at, part in enumerate(review.parts) if at not in older])
