"""Rules for sums, extremes, scans and statistics."""

from minigrad import RuleSet

rules = RuleSet(pure=True)
