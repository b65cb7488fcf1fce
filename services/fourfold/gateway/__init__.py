"""The HTTP interface: a thin layer over the NATS events, and the inspector."""
