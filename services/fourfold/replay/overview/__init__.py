"""A tenant's usage, summed from its log as it grows."""
