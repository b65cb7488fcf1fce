"""Write: the one coordinating writer of every log."""
