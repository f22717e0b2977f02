"""Rules for `np.linalg`."""

from minigrad import RuleSet

rules = RuleSet(pure=True)
