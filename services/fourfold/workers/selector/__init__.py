"""The selector, and the index that it keeps."""
