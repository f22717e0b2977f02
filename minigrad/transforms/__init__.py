"""The public transforms. Each starts a trace, wraps the inputs, calls `f` and unwraps."""
