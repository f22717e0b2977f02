"""Check a rule before you ship it: `check_frule` and `check_rrule`."""

from minigrad.testing.rule_checks import check_frule, check_rrule

__all__ = ["check_frule", "check_rrule"]
