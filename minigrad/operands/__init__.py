"""Helpers for the arguments of calls, plain or traced: converting, indexing, making and copying.

The engine takes every value to be an immutable array. Users pass lists and write into arrays.
"""
