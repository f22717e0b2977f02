"""What the plugin needs of the module `cupy`, on strict arrays.

A kernel here is not run from its source: NumPy carries out its steps. `GROUPS` keeps the source
and the steps of each, for test_kernels.py to compile.
"""

import functools
from types import SimpleNamespace

import numpy as np
from device_checks import Device
from minigrad_cupy._cuda import source_of
from minigrad_cupy._plugin import CupyPlugin
from strict_array import (
    LOG,
    MISSING_FUNCTIONS,
    SCATTER_DTYPES,
    StrictArray,
    scatter,
    with_cupys_parameters,
)

import minigrad as mg
from minigrad.backends import Kernel

ndarray = StrictArray
cuda = SimpleNamespace(runtime=SimpleNamespace(CUDARuntimeError=type("Error", (Exception,), {})))
MODEL = StrictArray(np.zeros(0))
DEVICE = Device(StrictArray, StrictArray, lambda: LOG.reads)
GROUPS = {}  # by the source of their kernels


def _creator(func):
    return lambda *args, **kwargs: func(*args, like=MODEL, **kwargs)


array, arange, empty, zeros = map(_creator, (np.array, np.arange, np.empty, np.zeros))


def _namespace(module, prefix=""):
    """For `lacks`, which looks at names and signatures only."""
    functions = {name: f for name, f in vars(module).items() if callable(f)}
    return {
        n: with_cupys_parameters(f)
        for n, f in functions.items()
        if prefix + n not in MISSING_FUNCTIONS
    }


linalg, fft = SimpleNamespace(**_namespace(np.linalg, "linalg.")), np.fft
_others = _namespace(np)
for _ufunc in SCATTER_DTYPES:
    _others[_ufunc.__name__].at = functools.partial(scatter, _ufunc)


def __getattr__(name):
    if name not in _others:
        raise AttributeError(name)
    return _others[name]


def ElementwiseKernel(*source, **options):
    return None


def evaluate(group, inputs):
    """NumPy's numbers for a group."""
    values = [np.asarray(x, given.dtype) for x, given in zip(inputs, group.inputs, strict=True)]
    with np.errstate(all="ignore"):
        for step in group.steps:
            operands = [
                (values[x] if type(x) is int else x).astype(dtype)
                for x, dtype in zip(step.operands, step.operand_dtypes, strict=True)
            ]
            values.append(operands[0] if step.func is np.astype else step.func(*operands))
    return [np.array(values[n]) for n in group.outputs]


class StrictPlugin(CupyPlugin):
    @mg.hookimpl
    def fuse(self, group):
        if (kernel := super().fuse(group)) is None:
            return None
        GROUPS[source_of(group)] = group

        def run(*inputs):
            assert not any(isinstance(x, np.ndarray) for x in inputs)
            inputs = [getattr(x, "_numbers", x) for x in inputs]
            return tuple(map(StrictArray, evaluate(group, inputs)))

        return Kernel(run, kernel.source)


plugin = StrictPlugin(__name__)
