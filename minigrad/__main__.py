"""`python -m minigrad` lists the plugins. With `numpy.sin` after it, it shows that one's rules."""

import argparse
import pkgutil
from collections.abc import Iterator, Sequence
from importlib.metadata import entry_points, version
from itertools import pairwise

import minigrad
from minigrad.array import functions
from minigrad.core.rule import Kind, Rule
from minigrad.registry.discovery import DISABLE_VARIABLE, is_disabled
from minigrad.registry.hookspecs import PROJECT
from minigrad.registry.plugins import current_snapshot
from minigrad.registry.primitive import is_interceptable
from minigrad.typing import Function

_KINDS = {
    "batch": "batch rule",
    "decompose": "decomposition",
    "non_differentiable": "declared non-differentiable",
}


def plugin_lines() -> Iterator[str]:
    yield f"minigrad {minigrad.__version__} (NumPy {version('numpy')}, pluggy {version('pluggy')})"
    loaded = [name for name, _ in current_snapshot().plugins]
    subjects = [name.rpartition(".")[2] for name in loaded if name.startswith("minigrad.rules.")]
    yield f"built in: {', '.join(subjects)}"
    entries = sorted(entry_points(group=PROJECT), key=lambda entry: entry.name)
    yield "installed plugins (later ones win):" if entries else "installed plugins: none"
    for entry in entries:
        package, number = (entry.dist.name, entry.dist.version) if entry.dist else ("?", "?")
        if entry.name in loaded:
            state = ""
        elif is_disabled(entry):
            state = f"  disabled by {DISABLE_VARIABLE}"
        else:
            state = "  failed to load"
        yield f"  {entry.name}  {package} {number}  ({entry.value}){state}"


def _described(rule: Rule) -> str:
    if rule.kind == "body":
        return "its own code, as it has no rule"
    return f"{_KINDS.get(rule.kind, rule.kind)} from {rule.plugin}"


def function_lines(name: str, func: Function) -> Iterator[str]:
    yield name
    if not is_interceptable(func):
        yield "  cannot have rules, as calls of it are not intercepted; see mg.primitive"
        return
    if func in functions.NEED_NO_RULE:
        yield "  needs no rule in any mode: it reads a shape, makes an array or writes into one"
        return
    rulebook = current_snapshot().rulebook(func)
    for mode, hook, otherwise in (
        ("forward", "frule", "no rule"),
        ("reverse", "rrule", "no rule"),
        ("vmap", "batch", "elementwise" if rulebook.elementwise else "loops over the examples"),
    ):
        rules = [rule for rule in rulebook.to_try[hook] if _is_used(rule, mode, rulebook.kinds)]
        yield f"  {mode:8} {_described(rules[0]) if rules else otherwise}"
        for earlier, rule in pairwise(rules):
            relation = "then" if rule.plugin == earlier.plugin else "overrides"
            if _described(rule) != _described(earlier):
                yield f"  {'':8}   {relation} {_described(rule)}"


def _is_used(rule: Rule, mode: str, kinds: set[Kind]) -> bool:
    """`vmap` never opens up a function that has derivative rules."""
    if rule.kind == "body":
        return not kinds - {"batch"}
    return mode != "vmap" or rule.kind == "batch" or kinds <= {"batch", "decompose"}


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        prog="python -m minigrad",
        description="List minigrad's plugins, or show which rules a function has.",
        epilog="Rules are listed in the order in which they are asked; each may decline a call. "
        f"{DISABLE_VARIABLE}=name,name turns installed plugins off.",
    )
    parser.add_argument("functions", nargs="*", metavar="function", help="such as numpy.sin")
    names = parser.parse_args(argv).functions
    lines = [] if names else list(plugin_lines())
    for name in names:
        try:
            func = pkgutil.resolve_name("numpy" + name[2:] if name.startswith("np.") else name)
        except (ImportError, AttributeError, ValueError) as error:
            parser.error(f"cannot find {name!r} ({error}). Give a full name, such as numpy.sin.")
        if not callable(func):
            parser.error(f"{name!r} is not a function. Give a full name, such as numpy.sin.")
        lines += function_lines(name, func)
    print("\n".join(lines))


if __name__ == "__main__":
    main()
