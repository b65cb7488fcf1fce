"""Files as text, ready to be indexed."""
