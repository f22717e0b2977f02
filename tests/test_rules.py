"""Every built-in rule, from one table."""

import pytest
from rule_checks import CHECKS
from table import all_cases

import minigrad as mg
import minigrad.rules
from minigrad.errors import name_of

CASES = all_cases()


@pytest.mark.parametrize("check", CHECKS, ids=lambda check: check.__name__.removeprefix("check_"))
@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_rule(case, check):
    check(case)


def test_every_function_with_a_rule_is_in_the_table():
    rule_sets = [rules for _, rules in minigrad.rules.load() if isinstance(rules, mg.RuleSet)]
    registered = {func for rules in rule_sets for func in rules.functions()}
    assert sorted(map(name_of, registered - {case.func for case in CASES})) == []
