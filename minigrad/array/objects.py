"""Object arrays of traced scalars: what is left when NumPy converts instead of dispatching.

`np.array([a, b])`, `np.asarray(x)` and `A.dot(x)` call `__array__`, which must return a real
ndarray. One that holds traced scalars keeps every derivative, at the price of a Python call for
each entry.
"""

from itertools import takewhile
from typing import Any

import numpy as np

from minigrad.core.differentiation import is_paused
from minigrad.core.tracing import Tracer
from minigrad.errors import MinigradError, TracedConversionError, callers, is_library, source_line
from minigrad.operands import SPARSE_FIX, complex_in_object_array

MOST_ENTRIES = 20_000

_USE_NUMPY = "Use np.stack([...]) and A @ x, or `import minigrad.numpy as np`."
_USE_SCIPY = (
    "Import it from minigrad_scipy instead, as in `from minigrad_scipy import special, linalg, "
    "stats`\n(the plugin minigrad-scipy), or wrap the call in an mg.primitive and give it a rule."
)
_CANNOT_TAKE_OBJECTS = {
    "scipy.special": _USE_SCIPY,
    "scipy.linalg": _USE_SCIPY,
    "scipy.stats": _USE_SCIPY,
    "scipy.sparse": SPARSE_FIX,
    "numpy.ma": "Use a.filled(0.0), and np.where(a.mask, ...) for the mask.",
    "numpy.matrixlib": "Convert the np.matrix with np.asarray(m), and write products with @.",
}


def _package(module: str) -> str:
    return ".".join(module.split(".")[:2])


def _unfit_caller() -> str | None:
    """The package that asks for this conversion, if it cannot work on traced scalars."""
    libraries = takewhile(is_library, (module for module, _ in callers()))
    return next((p for p in map(_package, libraries) if p in _CANNOT_TAKE_OBJECTS), None)


def refuse_unfit_callers() -> None:
    if package := _unfit_caller():
        what = "a masked array" if package == "numpy.ma" else package
        raise TracedConversionError(
            f"{what} converted a traced value to a plain array, which would drop its derivative.",
            _CANNOT_TAKE_OBJECTS[package],
        )


def unpack(x: Any) -> np.ndarray[Any, Any]:
    """An object array of the entries of a traced array."""
    if x.dtype.kind == "c":
        raise complex_in_object_array()
    if x.size > MOST_ENTRIES:
        raise TracedConversionError(
            f"NumPy asked for a traced array of {x.size:,} entries as an object array, which is "
            f"far too slow past {MOST_ENTRIES:,}.",
            f"Drop the np.asarray or np.array call. {_USE_NUMPY}",
        )
    flat = x.reshape(-1) if x.ndim != 1 else x
    entries = np.empty(x.size, object)
    for i in range(x.size):
        entries[i] = flat[i]
    return entries.reshape(x.shape).copy()


def explained(error: Exception, made_objects: bool) -> Exception:
    """Our own error for one that NumPy or SciPy raised because of a traced value."""
    if isinstance(error, MinigradError):
        return error
    if isinstance(error.__cause__, MinigradError) and "with a sequence" in str(error):
        return error.__cause__  # NumPy hides it, because a traced scalar can be indexed
    symptoms = ("dtype('O')", "object", "has no callable", "not supported for the input types")
    if not (
        made_objects
        and isinstance(error, (TypeError, ValueError, AttributeError))
        and any(symptom in str(error).replace("' object", "") for symptom in symptoms)
    ):
        return error
    line, fix, step = None, _USE_NUMPY, error.__traceback__
    while step is not None:
        module = step.tb_frame.f_globals.get("__name__", "")
        if not is_library(module):
            line = source_line(step.tb_frame.f_code.co_filename, step.tb_lineno)
        fix = _CANNOT_TAKE_OBJECTS.get(_package(module), fix)
        step = step.tb_next
    replacement = TracedConversionError(
        "this call cannot work on an object array of traced values, which is what np.array([...]),"
        f"\nnp.asarray(x) and A.dot(x) make of them. ({type(error).__name__}: {error})",
        fix,
        line=line,
    )
    replacement.__cause__ = error
    return replacement


def is_differentiated(x: object) -> bool:
    """Whether a differentiation that is on traces `x`."""
    while isinstance(x, Tracer):
        if x.owner.differentiates and not is_paused(x.owner):
            return True
        x = x.value
    return False


def is_worth_unpacking(x: Any) -> bool:
    """For a value that is only batched or recorded: do traced entries beat plain numbers?

    Plain numbers cost `jit` a guard, and `vmap` cannot give them at all.
    """
    is_variable = x.owner.level > 0 and not x.owner.differentiates
    return is_variable and x.dtype.kind == "f" and x.size <= MOST_ENTRIES and not _unfit_caller()
