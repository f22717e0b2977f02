"""Rules for the ufuncs of scipy.special, a file a family. Importing this package adds them.

Where the textbook derivative cancels or is 0/0, it is a primitive of its own. Its body sees plain
arrays, so it may choose a formula for each entry, and its rule names the next derivative.
"""

from minigrad_scipy._ufuncs import bessel, classical, elementary, error, gamma, incomplete, private

__all__ = ["bessel", "classical", "elementary", "error", "gamma", "incomplete", "private"]
