"""Text as tokens, keywords, chunks and scores."""
