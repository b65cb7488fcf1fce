"""The embedder, the reranker and the index that the settings name. Loading them blocks, and may download."""

from filelock import Timeout

from fourfold.adapters.models.embedder import Encoder, TextEmbedder
from fourfold.adapters.models.local import LocalEncoder
from fourfold.adapters.models.remote import RemoteEncoder
from fourfold.core.ports import Embedder, Index, IndexUnavailable
from fourfold.core.select.labels import index_name
from fourfold.core.select.retrieval import PairScorer, Retriever
from fourfold.settings import Settings


def load_embedder(settings: Settings) -> Embedder:
    return TextEmbedder(_encoder(settings), settings.embedding_query_prefix, settings.embedding_text_prefix)


def _encoder(settings: Settings) -> Encoder:
    if not settings.embedding_url:
        return LocalEncoder(settings.embedding_model)
    key = settings.embedding_api_key.get_secret_value() if settings.embedding_api_key else None
    return RemoteEncoder(settings.embedding_url, settings.embedding_model, key)


def load_reranker(settings: Settings) -> PairScorer | None:
    if not settings.reranker:
        return None
    from fourfold.adapters.models.reranker import CrossEncoder

    return CrossEncoder(settings.reranker).scores


def load_retriever(settings: Settings, embedder: Embedder) -> Retriever:
    reranker = load_reranker(settings)
    return Retriever(_index(settings, index_name(embedder.fingerprint), embedder.dimensions), embedder, reranker)


def _index(settings: Settings, name: str, dimensions: int) -> Index:
    if settings.qdrant_url:
        from fourfold.adapters.index.qdrant_server import ServerIndex

        api_key = settings.qdrant_api_key.get_secret_value() if settings.qdrant_api_key else None
        return ServerIndex.at(settings.qdrant_url, api_key, name, dimensions)

    from fourfold.adapters.index.qdrant_edge import EdgeIndex

    replica = 0
    while True:  # Selectors that share a data folder each take the first index that is free.
        try:
            return EdgeIndex(settings.data / "index" / str(replica), name, dimensions)
        except Timeout:
            replica += 1
        except OSError as error:
            raise IndexUnavailable(f"The index folder cannot be used: {error}") from error
