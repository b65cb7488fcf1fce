"""Pure text search, shared by the selector and the isolator: terms, chunks and scores."""
