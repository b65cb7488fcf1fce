"""I/O: JetStream, Qdrant, the embedder, Claude and the embedded server."""
