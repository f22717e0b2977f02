"""The passes. Each takes a `Program` and returns one with the same results, up to rounding."""
