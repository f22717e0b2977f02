"""The built-in plugins: a module for each family, whose `rules` go through the usual hooks."""

import importlib
import pkgutil


def load() -> list[tuple[str, object]]:
    """Each family's plugin, by the name of its module."""
    names = [f"{__name__}.{module.name}" for module in pkgutil.iter_modules(__path__)]
    modules = map(importlib.import_module, sorted(names))
    return [(module.__name__, module.rules) for module in modules if hasattr(module, "rules")]
