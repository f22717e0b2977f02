"""Rules for functions that treat each entry by itself."""

from minigrad import RuleSet

rules = RuleSet(pure=True)
