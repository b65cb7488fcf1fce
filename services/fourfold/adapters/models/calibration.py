"""A model's match thresholds, worked out from how it scores questions against their own answers and against others."""

from collections.abc import Callable, Iterable

import numpy as np

from fourfold.core.ports import Floats, Thresholds

Embed = Callable[[Iterable[str]], Floats]

_COMMON_NOISE, _COMMON_LEAD = 0.228, 0.4
"""What `landmarks` gives for int8 MiniLM-L6, whose cosines are the common scale."""
_LEAST_LEAD = 0.01

_PROBES = {
    "When should I prune my roses?": "Cut shrubs back in late winter, before the buds swell, and remove dead canes.",
    "Why does my bread come out so dense?": "A heavy loaf means that the dough did not rise, or the yeast was old.",
    "How do I undo my last commit?": "Run git reset with the parent revision. Your changes stay in the working tree.",
    "Can I take my dog on the train?": "Small pets go free in a carrier. Large animals need a lead and a half fare.",
    "What helps with a sore throat?": "Warm drinks, honey and lozenges ease the pain. See a doctor after a week.",
    "Who pays for repairs in a rented flat?": "The landlord must keep the roof, heating and plumbing in working order.",
    "Why is the sky blue?": "Air molecules scatter short wavelengths of sunlight far more strongly than long ones.",
    "My car won't start in the morning": "Cold weather drains a weak battery. Try jump leads, and test the alternator.",
    "How is interest on savings taxed?": "What your deposits earn above the yearly allowance counts as income.",
    "What is the offside rule?": "An attacker may not be nearer the goal than the last defender at the pass.",
    "How do I tune a guitar?": "From the lowest string, the notes are E, A, D, G, B and E. Turn each peg slowly.",
    "Why did the Roman Empire fall?": "Invasions, civil wars and a debased currency wore down the western provinces.",
    "Do I need a visa for a short holiday?": "Tourists may stay for ninety days with a valid passport and no permit.",
    "The baby keeps waking at night": "Infants sleep in short cycles. A steady bedtime routine helps them to settle.",
    "How do I get wine out of a shirt?": "Blot the stain, rinse the fabric in cold water, and soak it before washing.",
    "How much parental leave do I get?": "Staff may take sixteen weeks off at full pay after a birth or an adoption.",
    "The wifi is slow upstairs": "Walls weaken a wireless signal. Move the router, or add a second access point.",
    "How should I train for a marathon?": "Build up your weekly distance slowly, with one long run and days of rest.",
    "What do bees do in winter?": "The colony clusters around its queen, and lives on honey.",
    "My photos are blurry indoors": "In dim light the shutter stays open longer. Raise the ISO, or use a tripod.",
    "Where did I say I left the spare key?": "I put it under the blue flowerpot by the back door, just in case.",
    "Can we end the contract early?": "Either party may terminate this agreement on written notice.",
    "What causes earthquakes?": "Stress builds where tectonic plates meet, until the rock slips along a fault.",
    "How does castling work?": "The king moves two squares towards a rook, which then jumps to its other side.",
}


def landmarks(queries: Embed, embed: Embed) -> tuple[float, float]:
    """The cosine that few unrelated pairs pass, and how far an answer usually leads the unrelated texts."""
    cosines = queries(_PROBES) @ embed(_PROBES.values()).T
    own = np.eye(len(cosines), dtype=bool)
    return float(np.quantile(cosines[~own], 0.98)), float(cosines[own].mean() - cosines[~own].mean())


def thresholds_of(queries: Embed, embed: Embed) -> Thresholds:
    """Each stands as many leads from this model's noise as the common one does from MiniLM's."""
    noise, lead = landmarks(queries, embed)
    if lead < _LEAST_LEAD:  # Its vectors tell nothing, so only a text that is nearly the query itself is a match.
        return Thresholds(round(min(noise, 0.98), 3), 1.0)
    common = Thresholds()
    leads = ((cosine - _COMMON_NOISE) / _COMMON_LEAD for cosine in (common.unrelated, common.strong))
    return Thresholds(*(round(noise + lead * many, 3) for many in leads))
