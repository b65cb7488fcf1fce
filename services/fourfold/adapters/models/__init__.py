"""Language, embedding and reranking models."""
