"""NATS JetStream, as log, queue and key store."""
