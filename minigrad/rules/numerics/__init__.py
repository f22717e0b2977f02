"""Rules for Fourier transforms, differences, interpolation and polynomials."""

from minigrad import RuleSet

rules = RuleSet(pure=True)
