"""Rules for reading, writing and reordering entries by index."""

from minigrad import RuleSet

rules = RuleSet(pure=True)
