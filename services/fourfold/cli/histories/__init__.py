"""The histories that other programs save, a module for each. `transcripts` chooses among them."""
