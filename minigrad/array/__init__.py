"""The face that makes a traced value behave as an ndarray: operators, protocols, views, writes.

The engine sees immutable values. What the user holds is a handle on one, and a write points the
handle at a new value.
"""
