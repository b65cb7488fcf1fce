"""The note that a model writes, if there is one. It is checked, and then shown within the record."""
