"""A snapshot: one list of plugins, and the rules that they give, each looked up once."""

import difflib
from collections.abc import Callable, Sequence
from typing import Any, Literal

import pluggy

from minigrad.core.rule import Rule
from minigrad.core.tracing import Tracer
from minigrad.errors import PluginError, name_of
from minigrad.registry.adapt import adapt
from minigrad.registry.backend import Backend
from minigrad.registry.hookspecs import PROJECT, Hooks
from minigrad.registry.primitive import Primitive, is_users
from minigrad.registry.ruleset import Hook
from minigrad.typing import Function

Plugin = tuple[str, object]  # a name, and an object with hook implementations
Modifier = Callable[[Rule], Rule]  # changes how every rule behaves, as `debug_nans` does

HOOKS: tuple[Hook, ...] = ("frule", "rrule", "decompose", "batch")


def manager_for(plugins: Sequence[Plugin]) -> pluggy.PluginManager:
    """Register the plugins with pluggy, and refuse any that would be silently ignored."""
    manager = pluggy.PluginManager(PROJECT)
    manager.add_hookspecs(Hooks)
    known = [name for name in vars(Hooks) if not name.startswith("_")]
    for position, (name, plugin) in enumerate(plugins):
        try:
            manager.register(plugin, name=str(position))
        except pluggy.PluginValidationError as error:
            fix = "Write it as `def rrule(self, func)`: a hook for rules takes only `func`."
            raise PluginError(f"the plugin {name!r} has an invalid hook: {error}", fix) from None
        callers = manager.get_hookcallers(plugin) or []
        if not callers:
            raise PluginError(
                f"the plugin {name!r} implements no hook.",
                "Pass an mg.RuleSet, or an instance or module with @mg.hookimpl functions.",
            )
        for caller in callers:
            optional = all(impl.optionalhook for impl in caller.get_hookimpls())
            if caller.name not in known and not optional:
                guess = difflib.get_close_matches(caller.name, known, n=1)
                raise PluginError(
                    f"the plugin {name!r} implements an unknown hook, {caller.name!r}.",
                    (f"Did you mean {guess[0]!r}? " if guess else "")
                    + f"The hooks are {', '.join(known)}.",
                )
            if any(impl.wrapper or impl.hookwrapper for impl in caller.get_hookimpls()):
                fix = "Return a rule of your own instead; it may decline by returning None."
                raise PluginError(f"the plugin {name!r} wraps the hook {caller.name!r}.", fix)
    return manager


class Table(dict[Function, tuple[Rule, ...]]):
    """The rules to try for each function in one mode. After the first time, a plain look-up."""

    def __init__(self, snapshot: "Snapshot", hook: Literal["frule", "rrule", "batch"]) -> None:
        self.snapshot = snapshot
        self.hook = hook

    def __missing__(self, func: Function) -> tuple[Rule, ...]:
        if not is_users(func):
            return self.setdefault(func, self._choose(func))
        known = self.snapshot.notes_on(func)
        if self.hook not in known:
            known[self.hook] = self._choose(func)
        rules: tuple[Rule, ...] = known[self.hook]
        return rules

    def _choose(self, func: Function) -> tuple[Rule, ...]:
        supplied = self.snapshot.supplied(func)
        rules = [rule for hook, rule in supplied if hook in (self.hook, "decompose")]
        if isinstance(func, Primitive):
            modes = {rule.kind for _, rule in supplied} & {"frule", "rrule"}
            # With a rule for the other mode only, the body could silently disagree with it.
            if not modes or self.hook in modes or self.hook == "batch":
                rules.append(Rule(func, "body", func.function, "its own code", None, not modes))
        for modify in self.snapshot.modifiers:
            rules = [modify(rule) for rule in rules]
        return tuple(rules)


class Snapshot:
    """The rules of `plugins`, later ones first."""

    def __init__(self, plugins: Sequence[Plugin], modifiers: tuple[Modifier, ...] = ()) -> None:
        self.plugins = tuple(plugins)
        self.modifiers = modifiers
        # A modifier that looks at the numbers needs every call to run its rules.
        self.watches_values = any(getattr(m, "watches_values", False) for m in modifiers)
        self.manager = manager_for(plugins)
        self.tables = {hook: Table(self, hook) for hook in ("frule", "rrule", "batch")}
        self.forward, self.reverse, self.batch = self.tables.values()
        self._supplied: dict[Function, list[tuple[Hook, Rule]]] = {}
        self._variants: dict[Modifier, Snapshot] = {}
        self._backends: dict[type, Backend] = {}
        for methods in self.manager.hook.protocols():
            for name, method in methods.items():
                if not hasattr(Tracer, name):  # a library looks on the class, so these stay on
                    setattr(Tracer, name, method)

    def supplied(self, func: Function) -> list[tuple[Hook, Rule]]:
        """Every rule that any plugin has for `func`, in the order of precedence."""
        known = self.notes_on(func) if is_users(func) else self._supplied
        if func not in known:
            known[func] = self._ask_hooks(func)
        found: list[tuple[Hook, Rule]] = known[func]
        return found

    def notes_on(self, func: Primitive) -> dict[Any, Any]:
        """A user's primitive carries its own rules, so that one made in a loop is freed."""
        return func.notes.get(self) or func.notes.setdefault(self, {})

    def backend(self, kind: type) -> Backend:
        """The operations of an array type: those of the last plugin that knows it, or NumPy's."""
        if kind not in self._backends:
            self._backends[kind] = self.first_answer("backend", kind=kind) or Backend()
        return self._backends[kind]

    def first_answer(self, hook: str, **arguments: object) -> Any:
        return next(iter(getattr(self.manager.hook, hook)(**arguments)), None)

    def modified(self, modifier: Modifier) -> "Snapshot":
        if modifier in self.modifiers:
            return self
        if modifier not in self._variants:
            variant = Snapshot(self.plugins, (*self.modifiers, modifier))
            variant._supplied = self._supplied
            self._variants[modifier] = variant
        return self._variants[modifier]

    def _ask_hooks(self, func: Function) -> list[tuple[Hook, Rule]]:
        # Each implementation is called by itself, to keep the name of the plugin that answered.
        asked = [
            (hook, impl)
            for hook in HOOKS
            for impl in getattr(self.manager.hook, hook).get_hookimpls()
        ]
        asked.sort(key=lambda pair: (pair[1].trylast - pair[1].tryfirst, -int(pair[1].plugin_name)))
        found: list[tuple[Hook, Rule]] = []
        for hook, impl in asked:
            name = self.plugins[int(impl.plugin_name)][0]
            try:
                answer = impl.function(*[func for _ in impl.argnames])
            except Exception as error:
                error.add_note(f"Raised by the {hook} hook of {name!r} for {name_of(func)}.")
                raise
            if answer is not None:
                found += [(hook, rule) for rule in adapt(answer, hook, func, name)]
        return found
