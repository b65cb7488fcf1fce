"""The care endpoints."""


class CareEndpoints:
    pass
