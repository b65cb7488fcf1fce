"""When a window is rewritten, and what stays in it."""
