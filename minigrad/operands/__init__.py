"""The values that calls are made on, plain or traced: converting, indexing, making and copying.

The engine takes values to be immutable arrays. This is what the layers above it need to make
that so.
"""
