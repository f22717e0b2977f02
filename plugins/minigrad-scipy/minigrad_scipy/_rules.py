"""The sets that the other modules add their rules to."""

import minigrad as mg

# Each module adds its rules as it is imported, which is before anyone can call its primitives.
rules = mg.RuleSet("scipy", pure=True)
private_rules = mg.RuleSet("scipy", pure=True)  # for ufuncs that SciPy does not publish
