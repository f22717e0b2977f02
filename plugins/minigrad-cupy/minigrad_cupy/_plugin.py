"""The entry point. Until the user's code has imported CuPy, it answers every question with no."""

import functools
import sys
from collections.abc import Callable, Mapping
from types import ModuleType
from typing import Any

import minigrad as mg
from minigrad.backends import Backend, Group, Kernel
from minigrad_cupy._backend import CupyBackend
from minigrad_cupy._cuda import Source, source_of
from minigrad_cupy._device import explained
from minigrad_cupy._direct import PROTOCOLS

# A fused multiply-add rounds once, so a*b - a*b would not be 0 as it is outside jit.
_OPTIONS = ("--fmad=false",)
# CuPy includes this by itself only for a parameter of that type.
_FLOAT16 = "#if __has_include(<cupy/float16.cuh>)\n#include <cupy/float16.cuh>\n#endif\n"


@functools.lru_cache(maxsize=1024)
def _kernel(cupy: ModuleType, source: Source) -> Kernel:
    """One kernel serves all shapes. CuPy compiles it at its first call, and caches that on disk."""
    preamble = _FLOAT16 if "float16" in source.body else ""
    run = cupy.ElementwiseKernel(
        *source, "minigrad_fused", preamble=preamble, return_tuple=True, options=_OPTIONS
    )
    return Kernel(run, str(source))


class CupyPlugin:
    def __init__(self, module_name: str = "cupy") -> None:
        self._module_name = module_name

    def _owner_of(self, kind: type) -> ModuleType | None:
        cupy = sys.modules.get(self._module_name)
        return cupy if cupy is not None and issubclass(kind, cupy.ndarray) else None

    @mg.hookimpl
    def backend(self, kind: type) -> Backend | None:
        cupy = self._owner_of(kind)
        return None if cupy is None else CupyBackend(cupy)

    @mg.hookimpl
    def fuse(self, group: Group) -> Kernel | None:
        if (cupy := self._owner_of(group.array_type)) is None:
            return None
        source = source_of(group)
        return None if source is None else _kernel(cupy, source)

    @mg.hookimpl
    def explain_error(self, error: Exception) -> Exception | None:
        cupy = sys.modules.get(self._module_name)
        return None if cupy is None else explained(cupy, error)

    @mg.hookimpl
    def protocols(self) -> Mapping[str, Callable[..., Any]]:
        return PROTOCOLS


plugin = CupyPlugin()
