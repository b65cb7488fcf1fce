"""Sentence vectors from a local ONNX model. Calls block and release the GIL, so run them in a thread."""

import hashlib
import threading
from collections.abc import Iterable

import numpy as np
from cachetools import LRUCache

from fourfold.adapters.models.model_files import model_file, model_tokenizer
from fourfold.core.ports import Floats, Thresholds

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
MAX_TOKENS = 256
"""The model reads this much of a text. Chunk anything longer."""

_MAX_CHARACTERS = MAX_TOKENS * 16


class OnnxEmbedder:
    """Mean-pooled unit vectors. Texts go through singly: an int8 model's output depends on the rest of its batch."""

    def __init__(self, model: str = DEFAULT_MODEL) -> None:
        import onnxruntime

        weights = model_file(model, "onnx/model_quantized.onnx", "onnx/model.onnx", "model.onnx")
        self._tokenizer = model_tokenizer(model, MAX_TOKENS)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.enable_cpu_mem_arena = options.enable_mem_pattern = False  # Both grow with each new input length.
        self._session = onnxruntime.InferenceSession(str(weights), options, providers=["CPUExecutionProvider"])
        self._inputs = [given.name for given in self._session.get_inputs()]
        self._recent: LRUCache[bytes, Floats] = LRUCache(2048)
        self._recent_lock = threading.Lock()
        with weights.open("rb") as file:
            self.fingerprint = hashlib.file_digest(file, "sha256").hexdigest()[:12]
        """Names the weights themselves, so vectors of two models are never compared."""
        self.dimensions = len(self._run(""))
        self.thresholds = Thresholds()

    def embed(self, texts: Iterable[str], remember: bool = False) -> Floats:
        """One row for each text."""
        run = self.query if remember else self._run
        return np.array([run(text) for text in texts], dtype=np.float32).reshape(-1, self.dimensions)

    def query(self, text: str) -> Floats:
        """One vector, remembered for a while under the text's digest. The result is read-only."""
        key = hashlib.blake2b(text[:_MAX_CHARACTERS].encode(errors="replace"), digest_size=16).digest()
        with self._recent_lock:
            vector = self._recent.get(key)
        if vector is None:
            vector = self._run(text)
            vector.flags.writeable = False
            with self._recent_lock:
                self._recent[key] = vector
        return vector

    def forget(self) -> None:
        """Drop remembered vectors, as erasure requires."""
        with self._recent_lock:
            self._recent.clear()

    def _run(self, text: str) -> Floats:
        ids = np.array([self._tokenizer.encode(text[:_MAX_CHARACTERS]).ids], dtype=np.int64)
        feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        pooled = self._session.run(None, {name: feed[name] for name in self._inputs})[0][0].mean(axis=0)
        return np.asarray(pooled / np.linalg.norm(pooled), dtype=np.float32)
