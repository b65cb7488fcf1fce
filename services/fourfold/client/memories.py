"""The memories endpoints."""


class MemoryEndpoints:
    pass
