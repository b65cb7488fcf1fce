"""An embedding model in this process: ONNX, or else BERT from safetensors. It releases the GIL while it computes."""

import hashlib
import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from fourfold.adapters.models.bert import Bert
from fourfold.adapters.models.embedder import Prefixes, prefixes_by_name
from fourfold.adapters.models.model_files import ModelUnavailable, model_file, model_tokenizer
from fourfold.core.offload import stop_if_abandoned
from fourfold.core.ports import Floats

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
MAX_TOKENS = 256
"""The model reads this much of a text. Chunk anything longer."""

_WEIGHTS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model.onnx", "model.safetensors")
_POOLINGS: dict[str, Callable[[Floats], Floats]] = {
    "mean_tokens": lambda states: states.mean(axis=0),
    "cls_token": lambda states: states[0],
    "lasttoken": lambda states: states[-1],
    "max_tokens": lambda states: states.max(axis=0),
}

_States = Callable[[list[int]], Floats]


class LocalEncoder:
    """Texts go through singly: an int8 model's output depends on the rest of its batch."""

    batch = 8

    def __init__(self, model: str = DEFAULT_MODEL) -> None:
        weights = model_file(model, *_WEIGHTS)
        self._tokenizer = model_tokenizer(model, MAX_TOKENS)
        self._states = _onnx(weights) if weights.suffix == ".onnx" else _bert(model, weights)
        modes = _config(model, "1_Pooling/config.json")
        usual = (
            "cls_token"
            if any(family in Path(model).name.lower() for family in ("bge-", "arctic", "mxbai"))
            else "mean_tokens"
        )
        pooling = next((name for name in _POOLINGS if modes.get(f"pooling_mode_{name}")), usual)
        self._pool = _POOLINGS[pooling]
        prompts = _config(model, "config_sentence_transformers.json").get("prompts") or {}
        declared = Prefixes(prompts.get("query", ""), prompts.get("document") or prompts.get("passage", ""))
        self.prefixes = declared if any(declared) else prefixes_by_name(model)
        with weights.open("rb") as file:
            self.name = hashlib.file_digest(file, "sha256").hexdigest()[:12] + pooling.removeprefix("mean_tokens")

    def encode(self, texts: Sequence[str]) -> Floats:
        vectors = []
        for text in texts:
            stop_if_abandoned()
            vectors.append(self._pool(self._states(self._tokenizer.encode(text).ids)))
        return np.array(vectors, dtype=np.float32)


def _config(model: str, name: str) -> dict[str, Any]:
    """One of sentence-transformers' files. The default model has none, so no start waits on the hub for them."""
    try:
        return {} if model == DEFAULT_MODEL else dict(json.loads(model_file(model, name).read_bytes()))
    except ModelUnavailable:
        return {}


def _bert(model: str, weights: Path) -> _States:
    bert = Bert(model, weights)
    return lambda ids: bert.states(ids, [0] * len(ids))


def _onnx(weights: Path) -> _States:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.enable_cpu_mem_arena = options.enable_mem_pattern = False  # Both grow with each new input length.
    session = onnxruntime.InferenceSession(str(weights), options, providers=["CPUExecutionProvider"])
    inputs, outputs = ([one.name for one in ends] for ends in (session.get_inputs(), session.get_outputs()))
    output = "sentence_embedding" if "sentence_embedding" in outputs else outputs[0]  # The graph may pool for itself.

    def states(tokens: list[int]) -> Floats:
        ids = np.array([tokens], dtype=np.int64)
        feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        rows: Floats = np.atleast_2d(session.run([output], {name: feed[name] for name in inputs})[0][0])
        return rows

    return states
