"""Finds a model's files in a folder or in the Hugging Face cache, and downloads them only when they are missing."""

import logging
from pathlib import Path

from tokenizers import CompiledTokenizer, Tokenizer, Truncation

log = logging.getLogger(__name__)


class ModelUnavailable(RuntimeError):
    """A model's files could not be found or fetched."""


def model_file(model: str, *names: str) -> Path:
    """The first of `names` that `model` has. `model` is a folder or a hub name."""
    folder = Path(model).expanduser()
    if folder.is_dir():
        found = next((folder / name for name in names if (folder / name).is_file()), None)
        if found is None:
            raise ModelUnavailable(f"The model folder {folder} needs {' or '.join(names)}.")
        return found

    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from huggingface_hub.errors import EntryNotFoundError, RemoteEntryNotFoundError

    failure: Exception | None = None
    try:
        cached = {name: try_to_load_from_cache(model, name) for name in names}
        if path := next((path for path in cached.values() if isinstance(path, str)), None):
            return Path(path)
        for name in (name for name in names if cached[name] is None):  # The cache also knows what a model lacks.
            log.info("Downloading %s of %s", name, model)
            try:
                return Path(hf_hub_download(model, name))
            except EntryNotFoundError as error:  # A mirror may refuse one file, and have the next.
                failure = failure if isinstance(error, RemoteEntryNotFoundError) else error
    except Exception as error:
        failure = error
    if failure:
        raise ModelUnavailable(
            f"Could not fetch the model {model} ({type(failure).__name__}). "
            "Check its name and the connection to huggingface.co, or name a folder that holds it."
        ) from failure
    raise ModelUnavailable(f"The model {model} has no {' or '.join(names)}. Choose one that does.")


def model_tokenizer(model: str, max_tokens: int) -> CompiledTokenizer:
    """The model's tokenizer, without the padding and the shorter limit that its file may ask for."""
    tokenizer = Tokenizer.from_file(str(model_file(model, "tokenizer.json")))
    tokenizer.padding, tokenizer.truncation = None, Truncation(max_tokens)
    return tokenizer.compile()
