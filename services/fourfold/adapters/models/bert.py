"""A BERT model, run in NumPy from its safetensors weights. Calls block, so run them in a thread."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import safe_open
from threadpoolctl import threadpool_limits

from fourfold.adapters.models.model_files import ModelUnavailable, model_file
from fourfold.core.ports import Floats

_WORDS = "embeddings.word_embeddings.weight"


class Bert:
    def __init__(self, model: str, weights: Path) -> None:
        config = json.loads(model_file(model, "config.json").read_bytes())
        if config.get("model_type") != "bert":
            raise ModelUnavailable(f"The model {model} is not a BERT model, so it cannot be run from safetensors.")
        self._layers, self._heads = config["num_hidden_layers"], config["num_attention_heads"]
        self._epsilon = config["layer_norm_eps"]
        threadpool_limits(1, "blas")  # Callers bring their own threads. On a busy machine, more only spin.
        file: Any = safe_open(weights, "numpy")
        names = {name.removeprefix("bert."): name for name in file.keys()}  # noqa: SIM118
        self._words = file.get_slice(names.pop(_WORDS))
        """Left in the file: it is most of a multilingual model, and a text needs only a few of its rows."""
        self._weights: dict[str, Floats] = {
            short: file.get_tensor(name).astype(np.float32, copy=False) for short, name in names.items()
        }

    def states(self, ids: Sequence[int], types: Sequence[int], only_first: bool = False) -> Floats:
        """The last layer's row for each token, or for the first alone, which saves most of that layer's work."""
        summed = np.concatenate([self._words[id : id + 1] for id in ids], dtype=np.float32)
        summed += self._weights["embeddings.position_embeddings.weight"][: len(ids)]
        summed += self._weights["embeddings.token_type_embeddings.weight"][list(types)]
        state = self._normalised(summed, "embeddings")
        for layer in range(self._layers):
            wanted = state[:1] if only_first and layer == self._layers - 1 else state
            state = self._layer(wanted, state, f"encoder.layer.{layer}")
        return state

    def _layer(self, wanted: Floats, state: Floats, name: str) -> Floats:
        query, key, value = (
            self.linear(rows, f"{name}.attention.self.{part}").reshape(len(rows), self._heads, -1).swapaxes(0, 1)
            for rows, part in ((wanted, "query"), (state, "key"), (state, "value"))
        )
        attention = query * query.shape[-1] ** -0.5 @ key.swapaxes(1, 2)
        attention = np.exp(attention - attention.max(axis=-1, keepdims=True))
        mixed = (attention @ value / attention.sum(axis=-1, keepdims=True)).swapaxes(0, 1).reshape(wanted.shape)
        attended = wanted + self.linear(mixed, f"{name}.attention.output.dense")
        attended = self._normalised(attended, f"{name}.attention.output")
        wide = self.linear(attended, f"{name}.intermediate.dense")
        gelu = 0.5 * wide * (1 + np.tanh(0.7978846 * wide * (1 + 0.044715 * wide * wide)))
        return self._normalised(attended + self.linear(gelu, f"{name}.output.dense"), f"{name}.output")

    def linear(self, rows: Floats, name: str) -> Floats:
        return rows @ self._weights[f"{name}.weight"].T + self._weights[f"{name}.bias"]

    def _normalised(self, rows: Floats, name: str) -> Floats:
        unit: Floats = (rows - rows.mean(-1, keepdims=True)) / np.sqrt(rows.var(-1, keepdims=True) + self._epsilon)
        return unit * self._weights[f"{name}.LayerNorm.weight"] + self._weights[f"{name}.LayerNorm.bias"]
