"""Reading with a model, whose quotes are checked."""
