"""Find the plugins that are always on: the built-in rules, then the installed entry points."""

import importlib
import os
import re
from typing import TYPE_CHECKING

from minigrad.errors import PluginWarning
from minigrad.errors.location import LIBRARIES, callers, module_of, warn
from minigrad.registry.hookspecs import PROJECT, Plugin, manager_for
from minigrad.registry.ruleset import RuleSet

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

DISABLE_VARIABLE = "MINIGRAD_DISABLE_PLUGINS"

# The rules of minigrad's own primitives, such as the one behind `mg.hook`, stand beside each.
own_rules = RuleSet("minigrad", pure=True)


def builtin_plugins() -> list[Plugin]:
    # Imported by name, at first use: the rules are built on the public API, as any plugin is.
    return [(own_rules.name, own_rules), *importlib.import_module("minigrad.rules").load()]


def is_disabled(entry: "EntryPoint") -> bool:
    """Whether the variable names the entry point or its distribution, in any spelling of pip's."""
    disabled = os.environ.get(DISABLE_VARIABLE, "").replace(",", " ").split()
    names = [entry.name, entry.dist.name] if entry.dist else [entry.name]
    return not {*map(_normalised, disabled)}.isdisjoint(map(_normalised, names))


def _normalised(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


class Installed:
    """The entry points, in name order. One that fails is left out, with a warning.

    A plugin may differentiate while it is imported, and so be asked for before it is complete. It
    then serves as far as it has got, and is asked for again later.
    """

    def __init__(self) -> None:
        from importlib.metadata import entry_points  # slow to import

        entries = sorted(entry_points(group=PROJECT), key=lambda entry: entry.name)
        self._packages = {_package(entry.module) for entry in entries}
        LIBRARIES.update(self._packages)  # so that errors point past their code
        self.waiting = {i: entry for i, entry in enumerate(entries) if not is_disabled(entry)}
        self._loaded: dict[int, Plugin] = {}

    def plugins(self) -> list[Plugin]:
        return [plugin for _, plugin in sorted(self._loaded.items())]

    def remove(self, plugin: object) -> None:
        for i, (_, loaded) in list(self._loaded.items()):
            if loaded is plugin:
                self.waiting.pop(i, None)
                del self._loaded[i]

    def load(self) -> None:
        for i in list(self.waiting):
            if entry := self.waiting.get(i):  # loading one may have loaded the others
                self._load(i, entry)

    def _load(self, i: int, entry: "EntryPoint") -> None:
        try:
            plugin = entry.load()
            manager_for([(entry.name, plugin)])
        except Exception as error:
            unfinished = _being_imported()
            if any(
                _package(name) in self._packages or repr(name) in str(error) for name in unfinished
            ):
                return  # it may only lack what such a module has yet to define
            self._loaded.pop(i, None)
            if self.waiting.pop(i, None):
                warn(
                    PluginWarning(
                        f"the plugin {entry.name!r} ({entry.value}) failed to load and is left "
                        f"out: {type(error).__name__}: {error}\n"
                        f"Repair or uninstall it, or set {DISABLE_VARIABLE}={entry.name}."
                    )
                )
        else:
            self._loaded[i] = entry.name, plugin
            if _package(entry.module) not in map(_package, _being_imported()):
                self.waiting.pop(i, None)


def _being_imported() -> set[str]:
    """The modules from whose top level this call comes."""
    modules = {module_of(frame) for frame in callers() if frame.f_code.co_name == "<module>"}
    return modules - {"__main__"}


def _package(module: str) -> str:
    return module.partition(".")[0]
