"""The one coordinating writer of every log."""
