"""`hook` and `showgrad`: look at, or change, the derivative that passes through a value."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from minigrad import tree
from minigrad.array.objects import is_differentiated
from minigrad.compiler.record import Recorder, cannot_repeat
from minigrad.core.tangents import AbstractZero
from minigrad.core.tracing import innermost, running
from minigrad.core.values import as_value, private_copy
from minigrad.errors import InputError
from minigrad.registry.primitive import Builtin, Effect
from minigrad.transforms.control import checked_leaf
from minigrad.transforms.vmap import vmap
from minigrad.typing import Array, Function

T = TypeVar("T")


@Builtin
def hooked(x: tree.Tree, *, fn: Function) -> tree.Tree:
    """The identity. Its rules (rules/hooks.py) call `fire`."""
    return x


@Effect
def _call_hook(derivative: tree.Tree, anchor: Array, *, fn: Function) -> tree.Tree:
    if innermost([derivative]) is not None:
        cannot_repeat("a hook is itself being differentiated, so a program would not call it")
    result = fn(tree.map_leaves(private_copy, derivative))
    if result is None:
        return derivative
    leaves, structure = tree.flatten(derivative)
    try:
        found = [as_value(leaf) for leaf in tree.leaves_like(structure, result, AbstractZero)]
    except tree.Mismatch as mismatch:
        raise _wrong_result(str(mismatch)) from None
    for old, new in zip(leaves, found, strict=True):
        if not isinstance(new, AbstractZero) and np.shape(new) != np.shape(old):
            raise _wrong_result(f"expected shape {np.shape(old)}, got {np.shape(new)}")
    return tree.unflatten(structure, found)


def _wrong_result(mismatch: str) -> InputError:
    return InputError(
        f"a hook returned something unlike the derivative that it was given: {mismatch}.",
        "Return a value of the same shape, mg.Zero(), or None to leave it as it is.",
    )


@dataclass(frozen=True)
class PerExample:
    """The hook of a batch, made from the hook of one example."""

    fn: Function

    def __call__(self, batch: tree.Tree) -> tree.Tree:
        return vmap(lambda derivative: fire(self.fn, derivative))(batch)


def fire(fn: Function, derivative: tree.Tree) -> tree.Tree:
    if isinstance(fn, PerExample):
        return fn(derivative)
    # `jit` sees only calls with a recorded argument, and this derivative may be a constant.
    recorder = next((trace for trace in running.get() if isinstance(trace, Recorder)), None)
    anchor = recorder and recorder.process(np.float64, (0.0,), {})
    return _call_hook(derivative, anchor, fn=fn)


def hook(fn: Callable[[Any], Any], x: T) -> T:
    """Return `x`, with its cotangent (in forward mode, its tangent) replaced by `fn` of it.

    It fires once a pass, for the innermost differentiation that traces `x`, and never on `Zero()`.
    For a tree, `fn` gets the whole tree. If `fn` returns `None`, nothing is changed. Under `vmap`,
    and so in a Jacobian, it is called for each example.

    >>> mg.grad(lambda a, b: mg.hook(np.negative, a) * b, argnums=(0, 1))(2.0, 3.0)
    (np.float64(-3.0), np.float64(2.0))
    """
    if not callable(fn):
        raise InputError("hook takes the function first.", "Write mg.hook(fn, x).")
    x = tree.map_leaves(checked_leaf, x)
    if any(map(is_differentiated, tree.leaves(x))):
        x = hooked(x, fn=fn)
    return x


def showgrad(x: T, label: str | None = None) -> T:
    """Return `x`, and print its cotangent (in forward mode, its tangent) when that is computed.

    >>> _ = mg.grad(lambda a: 3.0 * mg.showgrad(a, "a"))(2.0)
    a: 3.0
    """
    return hook(
        lambda derivative: print(f"{'derivative' if label is None else label}: {derivative}"), x
    )
