"""The derivatives of NumPy's functions: a package for each subject, and a plugin for each package.

They are plugins like any other, and import only what minigrad makes public.
"""

import importlib
import pkgutil


def load() -> list[tuple[str, object]]:
    """Each subject's plugin, by the name of its package. A module adds its rules on import."""
    names = [module.name for module in pkgutil.walk_packages(__path__, f"{__name__}.")]
    modules = [importlib.import_module(name) for name in names]
    return [
        (m.__name__, m.rules)
        for m in modules
        if (
            hasattr(getattr(m, "rules", None), "lookup")
            and (hasattr(m, "__path__") or m.__name__.count(".") == 2)
        )
        or m.__name__.endswith(("subgraphs", "declarations"))
    ]
