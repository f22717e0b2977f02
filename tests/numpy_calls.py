"""Calls of every supported NumPy function, generated from the names in its signature.

Each name has some values to try. Plain NumPy decides which of the calls are valid.
"""

import itertools
import warnings
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from minigrad import tree
from minigrad.array.writers import WRITERS
from minigrad.errors import name_of
from minigrad.registry.discovery import builtin_plugins
from minigrad.registry.spelling import spelling_of

SHAPES = [(2, 3, 3), (3, 3), (3,), ()]


@dataclass(frozen=True)
class Data:
    """An argument that is traced. With no shape, it has the one that the call is tried at."""

    shape: tuple | None = None


@dataclass(frozen=True)
class Out:
    """An array for `out=`, filled with 7. With no dtype, it has that of the result."""

    dtype: Any = None
    order: str = "C"


X, VECTOR, NUMBER = Data(), Data((3,)), Data(())
MASK = np.array([True, False, True])
INDICES = np.array([2, 0, 2])

# The values of parameters that have no default. Any other such parameter is `X`.
REQUIRED = {
    **dict.fromkeys("arrays tup choicelist choices".split(), ([X, X],)),
    **dict.fromkeys("axis axis1 axes source obj".split(), (0,)),
    **dict.fromkeys("axis2 destination".split(), (-1,)),
    **dict.fromkeys("deg kth shift pad_width".split(), (1,)),
    **dict.fromkeys("n repeats reps".split(), (2,)),
    **dict.fromkeys(["condition", "mask"], (MASK, np.eye(3, dtype=bool))),
    **dict.fromkeys(["func", "func1d"], (np.cumsum,)),
    **dict.fromkeys(["ind", "indices"], (INDICES, np.array([[2, 0, 1]]))),
    **dict.fromkeys(["shape", "new_shape"], ((3, -1), (2, 3, 3))),
    "bins": (np.array([0.3, 0.6]),),
    "condlist": ([MASK, ~MASK],),
    "dtype": (np.float32,),
    "fill_value": (NUMBER,),
    "funclist": ([np.sin, 2.0],),
    "indices_or_sections": ([1],),
    "q": (0.3, np.array([0.0, 0.5, 1.0])),
    "window_shape": (2, (2, 2)),
}
# Where the names do not say enough.
ARGUMENTS = {
    np.apply_along_axis: [(np.cumsum, 0, X)],
    np.bincount: [(INDICES,)],
    np.choose: [(np.array([1, 0, 1]), [X, X])],
    np.clip: [(X, 0.3, 0.6), (X, VECTOR, None)],
    np.einsum: [("...i,...i->...", X, X), ("...ij,...jk->...ki", X, X), ("...i,j", X, VECTOR)],
    np.gradient: [(X,), (X, NUMBER)],
    np.interp: [(X, np.array([0.3, 0.5, 0.6]), VECTOR)],
    np.ldexp: [(X, INDICES)],
    np.ldexp.outer: [(X, INDICES)],
    np.lexsort: [(X,)],
    np.linalg.tensorinv: [(Data((4, 1, 2, 2)),)],
    np.linalg.tensorsolve: [(Data((3, 3)), VECTOR)],
    np.meshgrid: [(X, VECTOR)],
    np.where: [(MASK, X, X)],
}
KEYWORDS = {
    **dict.fromkeys(
        "assume_unique bias compute_uv copy deg density endpoint equal_nan full full_matrices "
        "hermitian include_initial increasing invert keepdims optimize overwrite_input retstep "
        "return_counts return_index return_inverse returned rowvar sorted sparse stable subok "
        "upper wrap".split(),
        (False, True),
    ),
    **dict.fromkeys(
        "atol base default discont dx initial left nan neginf period posinf".split(), (0.4, NUMBER)
    ),
    **dict.fromkeys("append prepend to_begin to_end mean".split(), (0.5, X)),
    **dict.fromkeys("aweights w weights x y".split(), (VECTOR, X)),
    **dict.fromkeys("axis1 axis2 axisa axisb axisc offset k start".split(), (0, 1, -1)),
    **dict.fromkeys("N n m num ind edge_order minlength decimals".split(), (0, 1, 2, 5)),
    **dict.fromkeys(["correction", "ddof"], (1,)),
    **dict.fromkeys(["ord", "p"], (1, 2, -1, np.inf, "fro", "nuc")),
    **dict.fromkeys(["rcond", "rtol", "tol"], (1e-3,)),
    "UPLO": ("U", "u", "l"),
    "axes": (1, (0,), (1, 0), (-1, 0, 1), [(-1, -2), (-2, -1), (-1, -2)]),
    "axis": (None, 0, -1, (0, -1)),
    "bins": (3, "sturges", np.array([0.1, 0.5, 0.9])),
    "casting": ("unsafe", "safe"),
    "cov": (True, "unscaled"),
    "device": ("cpu",),
    "dtype": (np.float32, np.float64, complex, int),
    "fweights": (np.array([1, 2, 1]),),
    "indexing": ("ij",),
    "kind": ("stable", "introselect", "sort"),
    "method": ("lower", "nearest", "midpoint", "hazen", "inverted_cdf"),
    "mode": (
        *("wrap", "clip", "same", "full", "valid", "r", "complete"),
        *("edge", "reflect", "symmetric", "linear_ramp", "mean", "median", "maximum"),
    ),
    "norm": ("ortho", "forward"),
    "order": (*"CFAKcfak", None),
    "out": (Out(), Out(order="F"), Out(np.float32), Out(np.float64), Out(complex)),
    "range": ((0.3, 0.7),),
    "right": (True, NUMBER),
    "s": ((4,), (2, 4)),
    "shape": ((4, 2), (2, 4, 3)),
    "side": ("right",),
    "signature": ("dd->d", "f->f"),
    "sorter": (np.array([0, 1, 2]),),
    "trim": ("f", "B"),
    "where": (MASK, False),
}
# Keywords that a signature hides behind `**kwargs`, or that NumPy does not list.
_OF_UFUNCS = "out where casting order dtype subok signature".split()
_OF_METHODS = {
    "reduce": "axis dtype out keepdims initial where".split(),
    "accumulate": "axis dtype out".split(),
    "reduceat": "axis dtype out".split(),
    "outer": _OF_UFUNCS,
}
_HIDDEN = {np.clip: _OF_UFUNCS, np.einsum: "out dtype order casting optimize".split()}
# Other spellings of clip's bounds and of `method`, and an option that is refused.
NOT_TRIED = {"a_min", "a_max", "min", "max", "interpolation", "writeable"}
# These print their argument, or take only integers.
_NO_FLOATS = {
    *(np.array2string, np.array_repr, np.array_str, np.min_scalar_type),
    *(np.packbits, np.unpackbits, np.ravel_multi_index, np.unravel_index),
    *(np.bitwise_and, np.bitwise_or, np.bitwise_xor, np.bitwise_count, np.invert),
    *(np.left_shift, np.right_shift, np.gcd, np.lcm),
}


def supported_functions():
    found = {func for _, rules in builtin_plugins() for func in rules.functions()}
    found |= {*WRITERS, np.zeros_like, np.ones_like, np.full_like}
    of_numpy = [f for f in found - _NO_FLOATS if isinstance(f, type(np.sum)) or _ufunc_of(f)]
    return sorted(of_numpy, key=name_of)


def _ufunc_of(func):
    ufunc = getattr(func, "__self__", func)
    return ufunc if isinstance(ufunc, np.ufunc) else None


def keywords_of(func):
    if isinstance(func, np.ufunc):
        return _OF_UFUNCS + (["axes", "axis", "keepdims"] if func.signature else [])
    if _ufunc_of(func):
        return _OF_METHODS[func.__name__]
    return _HIDDEN.get(func) or [
        name for name in spelling_of(func).defaults if name not in NOT_TRIED
    ]


def _arguments_of(func):
    if func in ARGUMENTS:
        return ARGUMENTS[func]
    if isinstance(func, np.ufunc):
        return [(X,) * func.nin]
    if _ufunc_of(func):
        return [{"reduceat": (X, np.array([0, 1])), "outer": (X, VECTOR)}.get(func.__name__, (X,))]
    spelling = spelling_of(func)
    names = [name for name in spelling.names if name not in spelling.defaults] or ["x"]
    return list(itertools.product(*(REQUIRED.get(name, (X,)) for name in names)))


def _is_data(x):
    return isinstance(x, Data)


def _substituted(x, value_of):
    if isinstance(x, list):
        return [_substituted(item, value_of) for item in x]
    return value_of(x) if _is_data(x) else x


@dataclass(frozen=True)
class Call:
    func: Any
    args: tuple
    shape: tuple
    kwargs: dict = field(default_factory=dict)
    dtype: Any = np.float64
    layout: str = "C"  # or "F", or "rolled": the first axis is innermost in memory
    special: float | None = None  # the first entry of the first array

    def __repr__(self):
        options = [f"{name}={value!r}" for name, value in self.kwargs.items()]
        given = ", ".join([*map(repr, self.args), *options])
        data = f"{self.shape} {np.dtype(self.dtype)} {self.layout} {self.special}"
        return f"{name_of(self.func)}({given}) on {data}"

    def inputs(self, seed=0):
        """Arrays for each `Data`, inside the domain of most functions."""
        rng, made = np.random.default_rng(seed), []

        def make(data):
            shape = self.shape if data.shape is None else data.shape
            x = rng.uniform(0.1, 0.3, shape) + (
                0.6 * np.eye(*shape[-2:]) if len(shape) > 1 else 0.2
            )
            if np.dtype(self.dtype).kind == "c":
                x = x + 0.1j * rng.uniform(size=shape)
            x = np.array(x, self.dtype, order="F" if self.layout == "F" else "C")
            if self.layout == "rolled" and shape:
                x = np.moveaxis(np.moveaxis(x, 0, -1).copy(), -1, 0)
            if self.special is not None and not made:
                x.flat[0] = self.special
            made.append(x[()])

        _substituted([*self.args, *self.kwargs.values()], make)
        return made

    def function(self):
        """The call as a function of its inputs. It returns all that its caller could observe."""
        if out := self.kwargs.get("out"):
            others = {name: value for name, value in self.kwargs.items() if name != "out"}
            results = tree.leaves(replace(self, kwargs=others)._run(self.inputs(), None))
            kinds = [(np.shape(y), out.dtype or y.dtype, out.order) for y in results]

        def f(*xs):
            xs = [x.copy("K") for x in xs]
            outs = [np.full_like(xs[0], 7, d, o, shape=s) for s, d, o in kinds] if out else []
            results = tree.leaves(self._run(xs, outs))
            results += [*outs, xs[0]] if self.func in WRITERS else outs
            results = [y for y in results if y is not None]
            return results, [np.ravel(y, "K") for y in results if np.ndim(y) > 1]

        return f

    def _run(self, xs, outs):
        remaining = iter(xs)
        given = _substituted([*self.args, *self.kwargs.values()], lambda _: next(remaining))
        kwargs = dict(zip(self.kwargs, given[len(self.args) :], strict=True))
        if outs:
            kwargs["out"] = outs[0] if len(outs) == 1 else tuple(outs)
        return self.func(*given[: len(self.args)], **kwargs)

    def is_valid(self):
        """Whether NumPy takes the call without a warning, and defines every entry of its result."""
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("error")
            try:
                results, _ = self.function()(*self.inputs())
            except Exception:
                return False
        ignores_out = "out" in self.kwargs and np.all(results[-1] == 7)  # as np.fft.ifft2 does
        return bool(self.inputs()) and not (ignores_out and "where" not in self.kwargs)


def _with_companions(func, kwargs):
    """Add what a call cannot do without, as `where=` needs a value for what it leaves out."""
    if func is np.bincount:  # its weights are all that it can trace
        return {"weights": VECTOR} | kwargs
    if "where" in kwargs and "initial" in keywords_of(func):
        return {"initial": 0.4} | kwargs
    if "where" in kwargs and "subok" in keywords_of(func):
        return {"out": Out()} | kwargs
    return kwargs


def options_for(func, names):
    """Every way to give values to these keywords."""
    choices = itertools.product(*(KEYWORDS[name] for name in names))
    return [_with_companions(func, dict(zip(names, values, strict=True))) for values in choices]


def valid_call(func, options, shapes=SHAPES, **data):
    """The first call that NumPy takes, with any of these sets of keywords. Or `None`."""
    tried = itertools.product(options, shapes, _arguments_of(func))
    calls = (Call(func, args, shape, kwargs, **data) for kwargs, shape, args in tried)
    return next(filter(Call.is_valid, calls), None)
