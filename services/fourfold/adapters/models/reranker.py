"""A BERT cross-encoder, run in NumPy from its safetensors weights. Calls block, so run them in a thread."""

import json
from collections.abc import Iterable

import numpy as np
from safetensors.numpy import load_file

from fourfold.adapters.models.model_files import ModelUnavailable, model_file, model_tokenizer
from fourfold.core.ports import Floats

MAX_TOKENS = 384


class CrossEncoder:
    """Reads a question together with a passage, as cross-encoder/ms-marco-MiniLM-L6-v2 was trained to."""

    def __init__(self, model: str) -> None:
        config = json.loads(model_file(model, "config.json").read_bytes())
        if config.get("model_type") != "bert":
            raise ModelUnavailable(
                f"The reranker {model} is not a BERT model. Try cross-encoder/ms-marco-MiniLM-L6-v2."
            )
        self._layers, self._heads = config["num_hidden_layers"], config["num_attention_heads"]
        self._epsilon = config["layer_norm_eps"]
        self._tokenizer = model_tokenizer(model, MAX_TOKENS)
        self._weights: dict[str, Floats] = {
            name.removeprefix("bert."): weights.astype(np.float32, copy=False)
            for name, weights in load_file(model_file(model, "model.safetensors")).items()
        }

    def scores(self, question: str, passages: Iterable[str]) -> Floats:
        """A logit for each passage: above zero, it is more likely relevant than not."""
        return np.array([self._score(question, passage) for passage in passages], dtype=np.float32)

    def _score(self, question: str, passage: str) -> float:
        pair = self._tokenizer.encode((question, passage))
        places = {"word": pair.ids, "position": list(range(len(pair))), "token_type": pair.type_ids}
        summed = np.sum([self._weights[f"embeddings.{kind}_embeddings.weight"][at] for kind, at in places.items()], 0)
        state = self._normalised(summed, "embeddings")
        for layer in range(self._layers):
            # The classifier reads only the first token, so the last layer works out no other.
            state = self._layer(state[:1] if layer == self._layers - 1 else state, state, f"encoder.layer.{layer}")
        return float(self._linear(np.tanh(self._linear(state[0], "pooler.dense")), "classifier")[-1])

    def _layer(self, wanted: Floats, state: Floats, name: str) -> Floats:
        query, key, value = (
            self._linear(rows, f"{name}.attention.self.{part}").reshape(len(rows), self._heads, -1).swapaxes(0, 1)
            for rows, part in ((wanted, "query"), (state, "key"), (state, "value"))
        )
        attention = query * query.shape[-1] ** -0.5 @ key.swapaxes(1, 2)
        attention = np.exp(attention - attention.max(axis=-1, keepdims=True))
        mixed = (attention @ value / attention.sum(axis=-1, keepdims=True)).swapaxes(0, 1).reshape(wanted.shape)
        attended = wanted + self._linear(mixed, f"{name}.attention.output.dense")
        attended = self._normalised(attended, f"{name}.attention.output")
        wide = self._linear(attended, f"{name}.intermediate.dense")
        gelu = 0.5 * wide * (1 + np.tanh(0.7978846 * wide * (1 + 0.044715 * wide * wide)))
        return self._normalised(attended + self._linear(gelu, f"{name}.output.dense"), f"{name}.output")

    def _linear(self, rows: Floats, name: str) -> Floats:
        return rows @ self._weights[f"{name}.weight"].T + self._weights[f"{name}.bias"]

    def _normalised(self, rows: Floats, name: str) -> Floats:
        unit: Floats = (rows - rows.mean(-1, keepdims=True)) / np.sqrt(rows.var(-1, keepdims=True) + self._epsilon)
        return unit * self._weights[f"{name}.LayerNorm.weight"] + self._weights[f"{name}.LayerNorm.bias"]
