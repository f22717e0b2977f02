"""Where rules come from: pluggy hooks, `RuleSet`, discovery, and the snapshots that traces use."""
