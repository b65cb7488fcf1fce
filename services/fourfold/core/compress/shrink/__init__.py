"""Making one part smaller."""
