"""The window: its content, its size, and how it becomes a request."""
