"""An embedding model behind an OpenAI-compatible endpoint."""

import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import httpx2
import numpy as np
from pydantic import BaseModel, FiniteFloat, ValidationError

from fourfold.adapters.endpoints import endpoint
from fourfold.adapters.models.embedder import prefixes_by_name
from fourfold.adapters.models.model_files import ModelUnavailable
from fourfold.core.offload import stop_if_abandoned
from fourfold.core.ports import Floats

BATCH = 32
"""The most that every common server takes in one request."""
TIMEOUT_SECONDS = 15

_AT_ONCE = 4
_WAITS = (0.2, 1.0)
"""Seconds before each further try."""
_REFUSALS = (400, 413, 422)
_SHORTEST = 200


class _Row(BaseModel):
    index: int
    embedding: list[FiniteFloat]


class _Rows(BaseModel):
    data: list[_Row]


class RemoteEncoder:
    """Every failure is a `ModelUnavailable`, whose message holds neither a text nor the endpoint's address."""

    batch = BATCH

    def __init__(self, url: str, model: str, api_key: str | None) -> None:
        self._url = endpoint(url, "/embeddings")
        headers = {"authorization": f"Bearer {api_key}"} if api_key else {}
        self._client = httpx2.Client(headers=headers, timeout=TIMEOUT_SECONDS)
        self._model, self._width = model, 0
        self.name, self.prefixes = f"{model} at {self._url.host}", prefixes_by_name(model)

    def encode(self, texts: Sequence[str]) -> Floats:
        batches = [texts[at : at + BATCH] for at in range(0, len(texts), BATCH)]
        if len(batches) == 1:
            return self._batch(texts)
        rows: list[Floats] = []
        with ThreadPoolExecutor(_AT_ONCE, "embed") as pool:
            for at in range(0, len(batches), _AT_ONCE):
                stop_if_abandoned()
                rows += pool.map(self._batch, batches[at : at + _AT_ONCE])
        return np.concatenate(rows)

    def _batch(self, texts: Sequence[str]) -> Floats:
        """Some servers refuse a text that is too long for their model. Its start then stands for it."""
        response = self._post([text if text.strip() else "." for text in texts])
        if response.status_code in _REFUSALS and max(map(len, texts)) > _SHORTEST:
            halves = [[text] for text in texts] if len(texts) > 1 else [[texts[0][: len(texts[0]) // 2]]]
            return np.concatenate([self._batch(half) for half in halves])
        if not response.is_success:
            raise _unavailable(f"answered {response.status_code}")
        try:
            rows = sorted(_Rows.model_validate_json(response.content).data, key=lambda row: row.index)
        except ValidationError:
            raise _unavailable("gave no embeddings") from None
        widths = {len(row.embedding) for row in rows} | ({self._width} - {0})
        if len(rows) != len(texts) or len(widths) != 1 or 0 in widths:
            raise _unavailable("gave embeddings of the wrong number or size")
        self._width = widths.pop()
        return np.array([row.embedding for row in rows], dtype=np.float32)

    def _post(self, texts: list[str]) -> httpx2.Response:
        waits = iter(_WAITS)
        while True:
            try:
                response = self._client.post(self._url, json={"model": self._model, "input": texts})
            except httpx2.HTTPError as error:
                if isinstance(error, httpx2.TimeoutException) or (wait := next(waits, None)) is None:
                    raise _unavailable(f"did not answer ({type(error).__name__})") from None
            else:
                if not (response.status_code == 429 or response.is_server_error) or (wait := next(waits, None)) is None:
                    return response
            time.sleep(wait)


def _unavailable(fault: str) -> ModelUnavailable:
    return ModelUnavailable(
        f"The embeddings endpoint {fault}. Check FOURFOLD_EMBEDDING_URL, its model and its API key."
    )
