"""The documents endpoints."""


class DocumentEndpoints:
    pass
