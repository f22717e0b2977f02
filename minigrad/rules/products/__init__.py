"""Rules for products of vectors, matrices and tensors."""

from minigrad import RuleSet

rules = RuleSet(pure=True)
