"""Isolate: long material is read out of the main window, and only the finding goes back."""
