"""`cupy.sin(t)` for a traced `t`. CuPy hands such a call to us, and we hand it to `np.sin`."""

import functools
import importlib
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

import minigrad as mg
from minigrad.typing import Array

_SPECIAL = "cupyx.scipy.special"


@functools.lru_cache(maxsize=512)
def _host_function_of(kernel: Any) -> Callable[..., Any] | None:
    """The function of NumPy or SciPy that CuPy's ufunc stands for."""
    if getattr(kernel, "name", None) == "cupy_where" and type(kernel).__name__ == "ufunc":
        return np.where
    for theirs, ours in (("cupy", "numpy"), (_SPECIAL, "scipy.special")):
        names = vars(sys.modules[theirs]) if theirs in sys.modules else {}
        for name in [name for name, value in names.items() if value is kernel]:
            function: Callable[..., Any] | None = getattr(importlib.import_module(ours), name, None)
            if function is not None:
                return function
    return None


def call_kernel(traced: Array, kernel: Any, /, *args: Array, **kwargs: Any) -> Array:
    if (function := _host_function_of(kernel)) is None:
        raise mg.TracedConversionError(
            f"a traced value was passed to the CuPy kernel {kernel.name!r}, which has no "
            "derivative.",
            "Call NumPy's function instead of CuPy's, and make arrays with np.zeros_like(x).\n"
            "For a kernel of your own, make an mg.primitive that calls it, and give that rules.",
        )
    return function(*args, **kwargs)


PROTOCOLS = {
    "__cupy_override_elementwise_kernel__": call_kernel,
    "__cupy_override_reduction_kernel__": call_kernel,
}
