"""Modules that show NumPy's names under `minigrad.numpy`, each looked up when first used."""

import importlib
import importlib.util
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

import numpy as np

from minigrad.core.tracing import running
from minigrad.numpy._creation import INSIDE_A_TRANSFORM, REPLACED
from minigrad.numpy._stand_in import DISPATCHER, StandIn

# In these modules, even functions that do not dispatch make arrays: `np.hanning`, `fft.fftfreq`.
_MAKE_ARRAYS = ("numpy", "numpy.fft", "numpy.random")


def install(namespace: dict[str, Any]) -> None:
    """Make the module with these globals mirror NumPy, and its submodules mirror NumPy's."""
    _mirror(namespace)
    sys.meta_path.append(_Submodules())


def _mirror(namespace: dict[str, Any]) -> None:
    original = importlib.import_module(namespace["__name__"].removeprefix("minigrad."))
    # Code may test for these very objects, so outside a transform they stay NumPy's own.
    inside: dict[str, object] = dict(INSIDE_A_TRANSFORM) if original is np else {}

    def look_up(name: str) -> object:
        if name in inside:
            return inside[name] if running.get() else getattr(original, name)
        value = getattr(original, name)
        if isinstance(value, np.ufunc):
            inside[name] = StandIn(value)
            return look_up(name)
        if not name.startswith("_"):
            value = namespace[name] = _counterpart(original, name, value)
        return value

    if not hasattr(original, "__all__"):
        namespace["__all__"] = [name for name in vars(original) if not name.startswith("_")]
    namespace.update(__getattr__=look_up, __dir__=lambda: dir(original))


def _counterpart(module: ModuleType, name: str, value: Any) -> object:
    if isinstance(value, ModuleType) and value.__name__.startswith("numpy."):
        return importlib.import_module(f"minigrad.{value.__name__}")
    if replacement := REPLACED.get(f"{module.__name__}.{name}"):
        return StandIn(value, replacement) if callable(value) else replacement
    makes_arrays = module.__name__ in _MAKE_ARRAYS and callable(value)
    if isinstance(value, DISPATCHER) or (makes_arrays and not isinstance(value, type)):
        return StandIn(value)
    return value


class _Submodules:
    """Lets `import minigrad.numpy.linalg` succeed wherever `import numpy.linalg` would."""

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        if not name.startswith("minigrad.numpy."):
            return None
        found = importlib.util.find_spec(name.removeprefix("minigrad."))
        return found and ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        _mirror(vars(module))
