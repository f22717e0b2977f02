"""Which plugins are on: for the whole process, and for this thread or task."""

import functools
import threading
import weakref
from contextlib import ExitStack
from contextvars import ContextVar
from typing import NamedTuple

from minigrad.core.observer import Observer
from minigrad.core.rule import Rule, Run
from minigrad.core.tracing import Trace, Tracer, running, running_anywhere
from minigrad.errors import PluginError
from minigrad.registry.blocks import Block, open_blocks
from minigrad.registry.discovery import Installed, builtin_plugins
from minigrad.registry.hookspecs import Plugin, manager_for
from minigrad.registry.ruleset import RuleSet
from minigrad.registry.snapshot import Snapshot
from minigrad.typing import Args, Array, Kwargs

_MOST_SNAPSHOTS = 64


class _Scope(NamedTuple):
    """What this thread or task has added."""

    plugins: tuple[Plugin, ...] = ()
    observers: tuple[Observer, ...] = ()
    base: Snapshot | None = None  # stands in for the plugins of the process


scope: ContextVar[_Scope] = ContextVar("scope", default=_Scope())  # noqa: B039
_lock = threading.RLock()
_built_in: list[Plugin] = []
_registered: list[Plugin] = []
_snapshots: dict[tuple[object, ...], Snapshot] = {}  # by the ids of plugins, which they keep alive


def _forget_snapshots() -> None:
    with _lock:
        _snapshots.clear()


@functools.cache
def _installed() -> Installed:
    return Installed()


def _discover() -> None:
    """Import the plugins. It takes no lock, as a thread that is importing one may need that."""
    if not _built_in:
        _built_in[:] = builtin_plugins()
    with _lock:
        installed = _installed()
    installed.load()


def _process_plugins() -> list[Plugin]:
    return _built_in + _installed().plugins() + _registered


def _new_snapshot(
    key: tuple[object, ...], plugins: list[Plugin], base: Snapshot | None
) -> Snapshot:
    latest = {id(plugin): position for position, (_, plugin) in enumerate(plugins)}
    plugins = [plugins[position] for position in sorted(latest.values())]
    for _, plugin in plugins:
        if isinstance(plugin, RuleSet):
            plugin._watchers.add(_forget_snapshots)
    if len(_snapshots) >= _MOST_SNAPSHOTS:
        del _snapshots[next(old for old in _snapshots if old != (None,))]
    snapshot = _snapshots[key] = Snapshot(plugins, base.observers if base else ())
    for name in snapshot.protocols:
        if name not in dir(Tracer):
            setattr(Tracer, name, _Protocol(name))
    return snapshot


def current_snapshot() -> Snapshot:
    """The snapshot for a transform that starts now. Any change of plugins gives a new one."""
    local, observers, base = _scope_with_generators() if open_blocks else scope.get()
    key: tuple[object, ...] = (base, *[id(plugin) for _, plugin in local]) if local else (base,)
    found = (None if local else base) or _snapshots.get(key)
    if found is None:
        _discover()
        with _lock:
            plugins = [*(base.plugins if base else _process_plugins()), *local]
            if _installed().waiting:  # an import is under way, so the next call must look again
                key = ("for now", base, *[id(plugin) for _, plugin in plugins])
            found = _snapshots.get(key) or _new_snapshot(key, plugins, base)
    for observer in observers:
        found = found.observed_by(observer)
    return found


class _Protocol:
    """A special method of traced values, which exists only where a plugin that gives it is on.

    Libraries look for such a method on the class, so the class has this in its place.
    """

    def __init__(self, name: str) -> None:
        self.name = name

    def __get__(self, tracer: Tracer | None, owner: type) -> object:
        method = current_snapshot().protocols.get(self.name)
        if method is None:
            raise AttributeError(f"no plugin that is on gives traced values {self.name}")
        return method.__get__(tracer, owner) if hasattr(method, "__get__") else method


def added_plugins(snapshot: Snapshot) -> list[object]:
    """Those that `register` or `using` turned on: neither built in nor installed."""
    always_on = {id(plugin) for _, plugin in (*_built_in, *_installed().plugins())}
    return [plugin for _, plugin in snapshot.plugins if id(plugin) not in always_on]


def _named(plugin: object) -> Plugin:
    name = plugin.name if isinstance(plugin, RuleSet) else getattr(plugin, "__name__", None)
    return str(name or type(plugin).__name__), plugin


def _checked(plugin: object) -> Plugin:
    named = _named(plugin)
    if isinstance(plugin, type):
        raise PluginError(f"the plugin {named[0]!r} is a class.", "Pass an instance of it.")
    if not isinstance(plugin, RuleSet):
        manager_for([named])
    return named


def register(plugin: object) -> None:
    """Turn a plugin on for the whole process. It wins over those before it.

    A plugin is a `RuleSet`, or any object or module with `@mg.hookimpl` functions.

    >>> rules = mg.RuleSet()
    >>> rules.non_differentiable(np.sin)
    >>> mg.register(rules)
    >>> mg.grad(np.sin, disconnected="symbolic")(0.0)
    Zero()
    >>> mg.unregister(rules)
    """
    named = _checked(plugin)
    with _lock:
        _registered[:] = [*(old for old in _registered if old[1] is not plugin), named]
        _forget_snapshots()


def unregister(plugin: object) -> None:
    """Turn off a plugin that `register` or an entry point turned on.

    >>> rules = mg.RuleSet()
    >>> mg.register(rules)
    >>> mg.unregister(rules)
    """
    _discover()
    with _lock:
        if not any(old is plugin for _, old in _process_plugins()):
            raise PluginError(
                f"the plugin {_named(plugin)[0]!r} is not registered.",
                "Pass the same object that you gave to mg.register.",
            )
        _installed().remove(plugin)
        for plugins in (_built_in, _registered):
            plugins[:] = [old for old in plugins if old[1] is not plugin]
        _forget_snapshots()


class pinned:
    """Give `snapshot` to the transforms that a pullback starts, whatever has changed since."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot

    def __enter__(self) -> None:
        self._token = scope.set(_Scope(base=self.snapshot))

    def __exit__(self, *exception: object) -> None:
        scope.reset(self._token)


class _Adding(Block):
    """Adds plugins or observers for the transforms that start inside it."""

    def __init__(self, added: _Scope) -> None:
        self.added = added

    def open(self) -> None:
        self.outer = scope.get()
        if self.generator is None:
            self._token = scope.set(self.added_to(self.outer))

    def close(self) -> None:
        if self.generator is None:
            scope.reset(self._token)

    def added_to(self, now: _Scope) -> _Scope:
        if now.base is not self.outer.base:  # a pullback has pinned its own since
            return now
        # It goes after the blocks that were open before it, so that later ones still win.
        place = len({*map(id, now.plugins)} & {*map(id, self.outer.plugins)})
        plugins = (*now.plugins[:place], *self.added.plugins, *now.plugins[place:])
        return _Scope(plugins, (*now.observers, *self.added.observers), now.base)


def _scope_with_generators() -> _Scope:
    now = scope.get()
    for block in open_blocks[::-1]:
        if isinstance(block, _Adding) and block.is_generator_running():
            now = block.added_to(now)
    return now


def using(plugin: object) -> Block:
    """Turn a plugin on for the transforms that this thread or task starts inside the block.

    >>> rules = mg.RuleSet()
    >>> rules.scalar_rule(np.sign, lambda y, x: 1.0)
    >>> with mg.using(rules):
    ...     print(mg.grad(np.sign)(2.0))
    1.0
    """
    return _Adding(_Scope(plugins=(_checked(plugin),)))


class observing(_Adding):
    """Let `observer` watch every differentiation inside the block, those already running too."""

    def __init__(self, observer: Observer) -> None:
        super().__init__(_Scope(observers=(observer,)))
        self.observer = observer

    def open(self) -> None:
        super().open()
        self.thread, self._watches = threading.get_ident(), ExitStack()
        for trace in tuple(running_anywhere):
            if self.generator is None and trace.thread == self.thread and trace in running.get():
                self._watches.enter_context(self.observer.watching(trace))
            elif self.generator is not None or trace.thread != self.thread:
                self._watches.enter_context(_OnlyInside(self, trace).watching(trace))

    def meet(self, trace: Trace) -> None:
        if self.generator is not None:  # it may be resumed inside this differentiation
            trace.observers += (_OnlyInside(self, trace),)

    def close(self) -> None:
        self._watches.close()
        super().close()

    def encloses_this_call(self) -> bool:
        if self.generator is not None:
            return self.is_generator_running()
        return self in open_blocks and self.thread == threading.get_ident()


class _OnlyInside(Observer):
    """For a trace that goes on outside the block too: in another thread, or past a `yield`."""

    def __init__(self, block: observing, trace: Trace) -> None:
        self.block, self.trace = block, weakref.proxy(trace)

    def around(self, run: Run, rule: Rule, args: Args, kwargs: Kwargs) -> Array:
        observer = self.block.observer
        if observer in self.trace.observers or not self.block.encloses_this_call():
            return run(rule, args, kwargs)
        return observer.around(run, rule, args, kwargs)
