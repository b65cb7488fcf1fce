"""The subscribers. Each does the waiting, reading and sending around decisions of the core."""
