"""The derivatives of NumPy's functions: a package for each subject, and a plugin for each package.

They are plugins like any other, and import only what minigrad makes public.
"""

import importlib
import pkgutil


def load() -> list[tuple[str, object]]:
    """Each subject's plugin, by the name of its package. A module adds its rules on import."""
    subjects = []
    for found in pkgutil.walk_packages(__path__, f"{__name__}."):
        module = importlib.import_module(found.name)
        if found.ispkg:
            subjects.append((found.name, module.rules))
    return subjects
