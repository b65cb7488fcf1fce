"""The record: what has left the window, in time order and under its speakers, with the ledger of its exact values."""
