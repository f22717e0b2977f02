"""Find the plugins that are always on: the built-in rules, then the installed entry points."""

import importlib
import os

from minigrad.errors import PluginWarning
from minigrad.errors.location import LIBRARIES, warn
from minigrad.registry.hookspecs import PROJECT, Plugin, manager_for
from minigrad.registry.ruleset import RuleSet

DISABLE_VARIABLE = "MINIGRAD_DISABLE_PLUGINS"

# The rules of minigrad's own primitives, such as the one behind `mg.hook`, stand beside each.
own_rules = RuleSet("minigrad", pure=True)


def builtin_plugins() -> list[Plugin]:
    # Imported by name, at first use: the rules are built on the public API, as any plugin is.
    return [(own_rules.name, own_rules), *importlib.import_module("minigrad.rules").load()]


def disabled_names() -> set[str]:
    return set(os.environ.get(DISABLE_VARIABLE, "").replace(",", " ").split())


def installed_plugins() -> list[Plugin]:
    """The entry points in name order. One that fails is left out, with a warning."""
    from importlib.metadata import entry_points  # slow to import

    found: list[Plugin] = []
    disabled = disabled_names()
    for entry in sorted(entry_points(group=PROJECT), key=lambda entry: entry.name):
        LIBRARIES.add(entry.module.partition(".")[0])  # so that errors point past its code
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
