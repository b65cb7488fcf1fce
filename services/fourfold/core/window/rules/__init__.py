"""What providers refuse, a module for each rule. A rewrite is planned with the functions named here."""

from fourfold.core.window.rules.untouchable import is_untouchable
from fourfold.core.window.rules.waiting import open_calls

__all__ = ["is_untouchable", "open_calls"]
