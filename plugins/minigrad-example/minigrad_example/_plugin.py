"""The set that the other modules add their rules to."""

import minigrad as mg

rules = mg.RuleSet("example")
