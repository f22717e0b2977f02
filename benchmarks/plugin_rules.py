"""What a plugin's rules and primitives cost beside the built-in ones, as ratios in one run.

python benchmarks/plugin_rules.py
"""

import argparse
import contextlib
from collections.abc import Callable
from typing import Any

import numpy as np
import report
from timing import Call, interleaved
from workloads import oscillator

import minigrad as mg

SIZE, STEPS = 100, 20


def textbook_rules(pure: bool) -> mg.RuleSet:
    """Real arithmetic, as anyone would write it."""
    rules = mg.RuleSet("textbook", pure=pure)

    @rules.rrule(np.add)
    def add_rrule(a, b):
        return a + b, lambda dy: (dy, dy)

    @rules.rrule(np.subtract)
    def subtract_rrule(a, b):
        return a - b, lambda dy: (dy, -dy)

    @rules.rrule(np.multiply)
    def multiply_rrule(a, b):
        return a * b, lambda dy: (dy * b, dy * a)

    return rules


def under(rules: mg.RuleSet | None, f: Callable[[Any], Any], x: Any) -> Call:
    def call() -> Any:
        with contextlib.nullcontext() if rules is None else mg.using(rules):
            return f(x)

    return call


def rule_calls() -> dict[str, Call]:
    f, x = oscillator(np, np.asarray)
    gradient = mg.value_and_grad(f)
    return {
        "the built-in rules": under(None, gradient, x),
        "`RuleSet(pure=True)`": under(textbook_rules(pure=True), gradient, x),
        "`RuleSet()`": under(textbook_rules(pure=False), gradient, x),
    }


def softsign(x):
    return x / np.sqrt(1 + x * x)


def compiled_chain(activation: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def chain(x):
        for _ in range(STEPS):
            x = activation(x) + 0.5
        return x

    return mg.jit(chain)


def primitive_calls() -> dict[str, Call]:
    """Only the values are computed, so that every program does the same arithmetic."""
    pure, default = mg.primitive(softsign, pure=True), mg.primitive(softsign)
    rules = mg.RuleSet("softsign", pure=True)
    for primitive in (pure, default):
        rules.scalar_rule(primitive, lambda y, x: (1 + x * x) ** -1.5)
    activations = {
        "a plain function": softsign,
        "`primitive(pure=True)` with rules": pure,
        "`primitive` with rules": default,
    }
    x = np.linspace(-2, 2, SIZE)
    return {name: under(rules, compiled_chain(f), x) for name, f in activations.items()}


def ratios(title: str, calls: dict[str, Call], budget: float) -> str:
    """A table of each call's time over that of the first. All must give the same result."""
    first, *others = (call() for call in calls.values())
    for result in others:
        np.testing.assert_allclose(result, first, rtol=1e-10)
    times = interleaved(calls, budget)
    baseline = next(iter(times.values()))
    rows = [[name, report.duration(t), report.number(t / baseline)] for name, t in times.items()]
    return report.table([title, "time", "ratio"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--quick", action="store_true", help="a smoke test")
    budget = 0.0 if parser.parse_args().quick else 3.0
    print(f"Measured on {report.machine(['numpy'])}.\n")
    print(ratios("`oscillator`, eager, with", rule_calls(), budget), end="\n\n")
    print(ratios("one body under `jit`, as", primitive_calls(), budget))


if __name__ == "__main__":
    main()
