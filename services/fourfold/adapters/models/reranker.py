"""A BERT cross-encoder. Calls block, so run them in a thread."""

from collections.abc import Iterable

import numpy as np

from fourfold.adapters.models.bert import Bert
from fourfold.adapters.models.model_files import model_file, model_tokenizer
from fourfold.core.ports import Floats

MAX_TOKENS = 384


class CrossEncoder:
    """Reads a question together with a passage, as cross-encoder/ms-marco-MiniLM-L6-v2 was trained to."""

    def __init__(self, model: str) -> None:
        self._bert = Bert(model, model_file(model, "model.safetensors"))
        self._tokenizer = model_tokenizer(model, MAX_TOKENS)

    def scores(self, question: str, passages: Iterable[str]) -> Floats:
        """A logit for each passage: above zero, it is more likely relevant than not."""
        return np.array([self._score(question, passage) for passage in passages], dtype=np.float32)

    def _score(self, question: str, passage: str) -> float:
        pair, bert = self._tokenizer.encode((question, passage)), self._bert
        first = bert.states(pair.ids, pair.type_ids, only_first=True)[0]
        return float(bert.linear(np.tanh(bert.linear(first, "pooler.dense")), "classifier")[-1])
