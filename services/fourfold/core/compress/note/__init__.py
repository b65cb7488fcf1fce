"""The note that stands for old turns."""
