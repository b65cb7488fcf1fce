"""The NATS server that `serve` runs by itself."""
