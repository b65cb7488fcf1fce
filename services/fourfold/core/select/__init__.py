"""Select: the turns, passages, memories and tools that this step needs."""
