"""Taking messages out of what the compressor carries."""

from collections.abc import Collection

from fourfold_schemas.handover import Carry


def without(carry: Carry, numbers: Collection[int]) -> Carry:
    """`carry` with nothing that came from these messages. A model's note may rest on any of them, so it goes too."""
    return Carry(
        record=tuple(unit for unit in carry.record if not any(n in numbers for n in range(unit.n, unit.last + 1))),
        skipped=carry.skipped,
    )
