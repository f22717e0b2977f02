"""Find the plugins that are always on: the built-in rules, then the installed entry points."""

import importlib
import os

from minigrad.errors import PluginWarning, warn
from minigrad.registry.hookspecs import PROJECT
from minigrad.registry.snapshot import Plugin, manager_for

DISABLE_VARIABLE = "MINIGRAD_DISABLE_PLUGINS"


def builtin_plugins() -> list[Plugin]:
    # Imported by name, at first use: the rules depend on the registry, not the reverse.
    plugins: list[Plugin] = importlib.import_module("minigrad.rules").load()
    return plugins


def disabled_names() -> set[str]:
    return set(os.environ.get(DISABLE_VARIABLE, "").replace(",", " ").split())


def installed_plugins() -> list[Plugin]:
    """The entry points in name order. One that fails is left out, with a warning."""
    from importlib.metadata import entry_points  # slow to import

    found: list[Plugin] = []
    disabled = disabled_names()
    for entry in sorted(entry_points(group=PROJECT), key=lambda entry: entry.name):
        if entry.name in disabled or (entry.dist and entry.dist.name in disabled):
            continue
        try:
            plugin = entry.load()
            manager_for([(entry.name, plugin)])
        except Exception as error:
            warn(
                PluginWarning(
                    f"the plugin {entry.name!r} ({entry.value}) failed to load and is left out: "
                    f"{type(error).__name__}: {error}\n"
                    f"Repair or uninstall it, or set {DISABLE_VARIABLE}={entry.name}."
                )
            )
        else:
            found.append((entry.name, plugin))
    return found
