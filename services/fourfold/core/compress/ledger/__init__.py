"""The exact values of what has left the window."""
