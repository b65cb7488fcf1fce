"""Counting, provider formats and assembly. Everything here is pure."""
