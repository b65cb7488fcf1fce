"""A request has no more tools than its format takes, and has the recall tool once there is something to recall."""

from fourfold.core.window.frame import holds_back_recall, with_recall
from fourfold.core.window.rules.review import Mend, Review
from fourfold_schemas.errors import FourfoldError


def offered(review: Review) -> Mend | None:
    frame, most = review.frame, review.format.MAX_TOOLS
    count = len(review.state.prompt.tools if frame.tools is None else frame.tools) + len(frame.own_tools)
    if most and count > most:
        message = f"The request would have {count} tools, and the provider takes {most}. Send fewer, or lower it."
        raise FourfoldError.of("invalid_request", message, "policy.max_tools", stored=True)
    if review.outside and not frame.own_tools and holds_back_recall(review.state):
        return Mend("the tools on offer changed", review.parts, frame=with_recall(review.state, frame))
    return None
