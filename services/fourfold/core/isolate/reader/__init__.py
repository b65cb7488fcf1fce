"""Reading without a model, by quoting what bears on the question."""
