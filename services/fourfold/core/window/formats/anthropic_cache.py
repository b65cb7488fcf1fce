"""Where a Messages API request gets its prompt-cache breakpoints."""

from collections.abc import Sequence

from fourfold.core.window.content import as_blocks, unmarked
from fourfold_schemas.base import Json

MAX_BREAKPOINTS = 4
_SHORT: Json = {"type": "ephemeral"}
_LONG: Json = {"type": "ephemeral", "ttl": "1h"}


def with_breakpoints(request: Json, lifetime: str, ends: Sequence[tuple[int, int]], *, automatic: bool) -> Json:
    """Mark each of `ends`, a message and a block in it, and the prompt, so that a rewrite still reads that from cache.

    The caller's own breakpoints on tools and system prompt stay, as far as the limit allows. `automatic` adds the
    request's own breakpoint, which stands for its last block.
    """
    lists = {field: list(request[field]) for field in ("tools", "system") if request.get(field)}
    places = [(items, at) for items in lists.values() for at, item in enumerate(items) if not item.get("defer_loading")]
    marked = [(items, at) for items, at in places if items[at].get("cache_control")]
    # A longer lifetime may not follow a shorter one.
    long = lifetime == "1h" and all(items[at]["cache_control"] == _LONG for items, at in marked)
    mark = _LONG if long else _SHORT
    if places and not places[-1][0][places[-1][1]].get("cache_control"):
        items, at = places[-1]
        items[at] = items[at] | {"cache_control": mark}
        marked.append(places[-1])
    for items, at in marked[: automatic + len(ends) - MAX_BREAKPOINTS]:
        items[at] = unmarked(items[at])
    messages = lists["messages"] = list(request["messages"])
    for place, at in ends:
        blocks = as_blocks(messages[place]["content"])
        blocks[at] = blocks[at] | {"cache_control": mark}
        messages[place] = messages[place] | {"content": blocks}
    return request | lists | ({"cache_control": mark} if automatic else {})
