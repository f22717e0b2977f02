"""Rules for functions that move, join or repeat entries."""

from minigrad import RuleSet

rules = RuleSet(pure=True)
