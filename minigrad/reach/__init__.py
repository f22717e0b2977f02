"""What a function or an object can reach, and whether any of it has changed since.

`jit` guards its programs with this, and a pullback its constants.
"""
