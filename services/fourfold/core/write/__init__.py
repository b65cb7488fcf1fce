"""Write: what a turn stores, and the answers to our own tools."""
