"""Telling whether two runs of a function did the same, for `checkpoint`, `jacobian` and `hessian`.

Equal outputs do not show it: `u * k` is 0 at `u = 0` for any `k`, and so is `sin(u)`. So each
traced value gets a label, which hashes the call that made it and the labels of its arguments. Runs
that give an output the same label computed it in the same way, whatever else they did.

An array of floats may differ between runs by rounding alone, as when a copy is aligned otherwise
and so is summed in another order. Such a constant is not hashed, but compared through a digest.
"""

import zlib
from collections import defaultdict
from collections.abc import Hashable, Iterable
from threading import get_ident
from types import EllipsisType, NoneType

import numpy as np

from minigrad import tree
from minigrad.array.items import accumulate, assign
from minigrad.core.observer import Observer
from minigrad.core.reverse import Node
from minigrad.core.rule import Rule, Run
from minigrad.core.tangents import ZERO
from minigrad.core.tracing import IMMUTABLE, Trace, Tracer
from minigrad.core.values import is_perturbable, is_value
from minigrad.devices.placement import on_device_of
from minigrad.operands.conversion import raw_value
from minigrad.registry.discovery import own_rules
from minigrad.registry.primitive import primitive
from minigrad.typing import Args, Array, Function, Kwargs

_WIDTH = 64  # a digest folds this many entries into one
_WEIGHTS = np.sin(np.arange(1, _WIDTH + 1) ** 2) / np.sqrt(_WIDTH / 2)  # irregular, of norm 1
_ROUNDING = 64  # in units of the last place
_AS_TEXT = (NoneType, EllipsisType, int, str, np.integer, np.bool_, np.dtype, type, range)


@primitive
def barrier(x: Array) -> Array:
    """The identity, hidden from `jit`, which would merge two runs and so save no memory."""
    return x


own_rules.linear_rule(barrier, lambda dy: dy)
own_rules.batch(barrier)(lambda batched, x: barrier(x))


class Fingerprint(Observer):
    """Watches one run under one trace. Call `finish` with its outputs, and then compare it."""

    def __init__(self, trace: Trace, inputs: Iterable[Array] = ()) -> None:
        """The `inputs` are labelled by position, and any other value from outside by identity."""
        self._trace: Trace | None = trace
        self._labels = {_key(x): i for i, x in enumerate(inputs) if trace.owns(x)}
        self._digests: defaultdict[int, list[Array]] = defaultdict(list)  # by the label of a call
        self._expanding: set[int] = set()  # the threads that are inside a decomposition
        self._threads = {get_ident()}
        # The functions that have given a constant, and those that have given a tangent of `Zero()`.
        self._cut: set[str] = set()
        self._still: set[str] = set()

    @property
    def has_threads(self) -> bool:
        return len(self._threads) > 1

    def around(self, run: Run, rule: Rule, args: Args, kwargs: Kwargs) -> Array:
        if (trace := self._trace) is None:
            return run(rule, args, kwargs)
        self._threads.add(thread := get_ident())
        is_plain_code = rule.kind == "body" and rule.traced_keywords  # a primitive with no rules
        if rule.kind == "non_differentiable":
            self._cut.add(_name(rule.func))
        if is_plain_code or rule.kind in ("non_differentiable", "ignored"):
            return run(rule, args, kwargs)

        # One run may decompose a call for which another has a rule. Both label it as a whole.
        constants: list[Array] = []
        label = self._call_label(trace, rule.func, args, kwargs, constants)
        is_outermost = thread not in self._expanding
        digests = [_digest(x) for x in constants] if is_outermost else []
        self._expanding.add(thread)
        try:
            result = run(rule, args, kwargs)
        finally:
            if is_outermost:
                self._expanding.remove(thread)
        if result is None:
            return None
        if digests:
            self._digests[label] += digests
        # A decomposition may return one of its arguments, which keeps the label that it has.
        is_rule = rule.kind in ("frule", "rrule")
        given = () if is_rule else [_key(x) for x in tree.leaves((args, kwargs)) if trace.owns(x)]
        for position, y in enumerate(
            [result] if isinstance(result, Tracer) else tree.leaves(result)
        ):
            if not trace.owns(y):
                if is_perturbable(y):
                    self._cut.add(_name(rule.func))
            elif _key(y) not in given:
                self._set_label(y, label + position)
                if y._payload is ZERO:
                    self._still.add(_name(rule.func))
        return result

    def _call_label(
        self, trace: Trace, func: Function, args: Args, kwargs: Kwargs, constants: list[Array]
    ) -> int:
        def leaf_label(x: Array) -> Hashable:
            return self._label_of(x) if trace.owns(x) else _constant_label(x, constants)

        def label(x: tree.Tree) -> Hashable:
            if type(x) in IMMUTABLE or isinstance(x, Tracer) or not tree.is_container(x):
                return leaf_label(x)
            return tuple(map(leaf_label, tree.leaves(x)))

        operands = tuple(map(label, args))
        if func in (barrier, np.copy) and trace.owns(args[0]):  # one run may need no copy
            return self._label_of(args[0])
        if func in (assign, accumulate):  # a sum, as threads may fill an array in any order
            before = operands[0] if isinstance(operands[0], int) else 0
            return (before + hash((func, operands[1:]))) % 2**61
        options = tuple((name, label(value)) for name, value in kwargs.items())
        return hash((_name(func), operands, options))

    def _label_of(self, x: Tracer) -> int:
        key = _key(x)
        return self._labels.get(key, hash(key))

    def _set_label(self, y: Tracer, label: int) -> None:
        if _key(y) in self._labels and not (isinstance(y._payload, Node) or _is_aliased(y)):
            y._value = _twin(y._value)  # the rule may have returned its own argument
        self._labels[_key(y)] = label

    def finish(self, outputs: Iterable[Array]) -> None:
        """Keep what a comparison needs, and let go of the rest."""
        assert self._trace is not None
        owns = self._trace.owns
        self._outputs = [self._label_of(y) if owns(y) else None for y in outputs]
        self._trace, self._labels = None, {}

    def difference(self, other: "Fingerprint") -> str | None:
        """How the other run differs from this one, if it does."""
        # Forward mode skips the rule if no argument moves. So `np.sign(x)` is traced in a run that
        # holds `x` still and is a constant in another, and from there on their labels differ.
        are_comparable = not (self._cut & other._still or self._still & other._cut)
        if are_comparable and self._outputs != other._outputs:
            return "read other constants or made other calls"
        for label in self._digests.keys() & other._digests.keys():
            pair = self._digests[label], other._digests[label]
            if self.has_threads or other.has_threads:  # they take their turns in any order
                pair = _in_order(pair[0]), _in_order(pair[1])
            if not all(map(_same_digest, *pair)):
                return "read other constants"
        return None


def _name(func: Function) -> str:
    """It stands for `func` in a label, because a primitive may be made anew in each run."""
    owner = getattr(func, "__self__", None)
    return f"{getattr(owner, '__name__', '')}.{getattr(func, '__name__', '')}"


def _key(x: Tracer) -> Hashable:
    """What all handles of one value share. A tangent will not do, as values share those too."""
    return x._payload if isinstance(x._payload, Node) else id(x._value)


def _is_aliased(x: Tracer) -> bool:
    return bool(getattr(x, "_is_aliased", False))


def _twin(x: Array) -> Array:
    """The same value as another object."""
    if isinstance(x, Tracer):
        return x._owner.wrap(x._owner, x._value, x._payload)
    return x.copy() if isinstance(x, np.generic) else x[...]


def _constant_label(x: Array, constants: list[Array]) -> Hashable:
    """Something to hash for a constant. One that needs a digest as well goes into `constants`."""
    x = raw_value(x)
    if isinstance(x, (float, complex)):
        return f"{x:.9e}"  # without the digits that rounding may change
    if isinstance(x, _AS_TEXT):
        return str(x)  # Python hashes -1 and -2 alike
    if isinstance(x, slice):
        return tuple(_constant_label(part, constants) for part in (x.start, x.stop, x.step))
    if not (is_value(x) and x.dtype.kind in "biufc"):
        return getattr(x, "__code__", type(x).__name__)
    if isinstance(x, np.ndarray) and x.dtype.kind in "biu":
        return x.shape, zlib.crc32(x.tobytes())
    constants.append(x)
    return x.shape, x.dtype


def _digest(x: Array) -> Array:
    """A few weighted sums, to which each entry adds by its place."""
    x = x.ravel() if x.dtype.kind in "fc" else x.ravel().astype(np.float64)
    if x.size <= _WIDTH:
        return x.copy()
    weights = on_device_of(x, _WEIGHTS.astype(x.dtype))
    with np.errstate(all="ignore"):
        sums = _folded(x, weights)
        if np.isfinite(sums).all():
            return sums
        # An infinity or a NaN would hide the other entries of its sum.
        is_finite = np.isfinite(x)
        kinds = np.where(is_finite, 0, np.where(np.isnan(x), 2, np.sign(x.real))).astype(x.dtype)
        return np.concatenate(
            [_folded(part, weights) for part in (np.where(is_finite, x, 0), kinds)]
        )


def _folded(x: Array, weights: Array) -> Array:
    left_over = []
    while x.size > _WIDTH * 8:
        whole = x.size - x.size % _WIDTH
        left_over.append(x[whole:])
        x = x[:whole].reshape(-1, _WIDTH) @ weights
    return np.concatenate([x, *left_over])


def _in_order(digests: list[Array]) -> list[Array]:
    return sorted(digests, key=lambda digest: np.nan_to_num(np.real(digest)).tolist())


def _same_digest(a: Array, b: Array) -> bool:
    if a.size <= _WIDTH or a.shape != b.shape:
        return same_value(a, b)
    # A sum may cancel, so its rounding goes by the size of the others.
    return same_value(a, b, scale=float(np.abs(a).mean()))


def same_value(a: Array, b: Array, scale: float = 0.0) -> bool:
    """Whether two plain values differ by no more than rounding: their own, or that of `scale`."""
    if a.shape != b.shape or a.dtype != b.dtype:
        return False
    if (a == b).all():
        return True
    if a.dtype.kind not in "fc":
        return False
    rounding = _ROUNDING * float(np.finfo(a.dtype).eps)
    return bool(np.allclose(a, b, rtol=rounding, atol=rounding * scale, equal_nan=True))


def same_values(firsts: list[Array], seconds: list[Array]) -> bool:
    return len(firsts) == len(seconds) and all(map(same_value, firsts, seconds))
