"""The isolator, and the threads that read for it."""
