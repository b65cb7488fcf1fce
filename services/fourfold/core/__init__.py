"""Every decision of a turn. Nothing here touches NATS, HTTP, a disk or a clock. Start with `turn.py`."""
