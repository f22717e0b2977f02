"""The trace of `jit`. It runs each call on real values, and writes it down."""

import operator
from typing import Any

import numpy as np

from minigrad import tree
from minigrad.array.items import accumulate, assign
from minigrad.array.traced import TracedArray
from minigrad.compiler.program import Op, Var, guard, is_variable, outline, variables_of
from minigrad.core.tracing import IMMUTABLE, Trace, Tracer, bind, freeze, innermost, running
from minigrad.core.values import NUMBERS, Constants, detached
from minigrad.errors import JitError, name_of
from minigrad.operands import index_entries
from minigrad.registry.primitive import Builtin, Effect, Primitive
from minigrad.registry.snapshot import Snapshot
from minigrad.typing import Args, Array, Function, Kwargs

MOST_OPERATIONS = 2_000_000

# The shape and dtype of these results follow from those of the arguments. Others get a guard.
_PREDICTABLE: set[Function] = {
    *(np.sum, np.mean, np.prod, np.max, np.min, np.cumsum, np.cumprod, np.any, np.all),
    *(np.argmax, np.argmin, np.argsort, np.sort, np.var, np.std, np.clip, np.round, np.trace),
    *(np.reshape, np.ravel, np.transpose, np.swapaxes, np.moveaxis, np.expand_dims, np.squeeze),
    *(np.broadcast_to, np.concatenate, np.stack, np.copy, np.astype, np.real, np.imag),
    *(np.dot, np.outer, np.tensordot, np.einsum, np.take_along_axis, np.tril, np.triu),
    *(np.linalg.solve, np.linalg.inv, np.linalg.det, np.linalg.slogdet, np.linalg.cholesky),
    *(np.float64, np.complex128, np.int64, assign, accumulate),
    *(operator.add, operator.sub, operator.mul, operator.truediv, operator.neg, operator.abs),
}


def _python_operator(name: str, reflected: bool = False) -> Function:
    operation = getattr(operator, name)
    inherited = getattr(TracedArray, f"__{'r' * reflected}{name}__")

    def method(self: Tracer, *others: Array) -> Array:
        if all(type(x) in NUMBERS or type(x) is RecordedNumber for x in others):
            return bind(operation, (*others, self) if reflected else (self, *others), {})
        return inherited(self, *others)

    return method


class RecordedNumber(TracedArray):
    """A Python number. Among its kind it keeps Python's arithmetic, so float32 is not widened."""

    __slots__ = ()
    shape = property(lambda self: ())
    dtype = property(lambda self: self.link.dtype)

    __add__, __radd__ = _python_operator("add"), _python_operator("add", True)
    __sub__, __rsub__ = _python_operator("sub"), _python_operator("sub", True)
    __mul__, __rmul__ = _python_operator("mul"), _python_operator("mul", True)
    __mod__, __rmod__ = _python_operator("mod"), _python_operator("mod", True)
    __pow__, __rpow__ = _python_operator("pow"), _python_operator("pow", True)
    __truediv__, __rtruediv__ = _python_operator("truediv"), _python_operator("truediv", True)
    __floordiv__, __rfloordiv__ = _python_operator("floordiv"), _python_operator("floordiv", True)
    __neg__, __abs__ = _python_operator("neg"), _python_operator("abs")


class Recorder(Trace):
    """The link of a tracer is its `Var`. This is always the outermost trace."""

    def __init__(self, snapshot: Snapshot) -> None:
        super().__init__(TracedArray)
        self.snapshot = snapshot
        self.ops: list[Op] = []
        self.constants = Constants()
        self.unrepeatable = ""  # why the program cannot stand for the function, if it cannot

    def new_tracer(self, value: Array) -> Tracer:
        return self._wrapped(value, Var.like(value))

    def freeze(self, tracer: Tracer) -> Array:
        return self._wrapped(tracer.value, tracer.link)

    strip = freeze

    def convert(self, tracer: Tracer, to: Function) -> Any:
        plain = to(tracer.value)
        self._append(Op(guard, (tracer.link, to, detached(plain))))
        return plain

    def process(self, func: Function, args: Args, kwargs: Kwargs) -> Array:
        is_users = isinstance(func, Primitive) and not isinstance(func, Builtin)
        if is_users and not isinstance(func, Effect):
            kinds = {rule.kind for _, rule in self.snapshot.supplied(func)}
            if kinds <= {"decompose", "batch"}:
                return self._open_up(func, args, kwargs)

        values = [self._map(self._value, arg) for arg in args]
        options = kwargs and tree.map_leaves(self._value, kwargs)
        kwargs = {key: value for key, value in kwargs.items() if func not in _WRITES}
        op = Op(
            func,
            tuple([self._map(self.operand, arg) for arg in args]),
            kwargs and tree.map_leaves(self.operand, kwargs),
        )
        count = len(self.ops)
        result = func(*values, **options)
        if is_users or any(map(callable, values)):
            result = tree.map_leaves(detached, result)
            if len(self.ops) != count or innermost([result]) is not None:
                # It closes over recorded values, which a later call of it would not have.
                self.unrepeatable = (
                    f"{name_of(func)} closes over a value that changes between calls"
                )
                return result

        if not self._is_predictable(op):
            op.expected = outline(result)
        self._append(op)
        if type(result) is np.ndarray or is_variable(result):
            op.outputs = (Var.like(result),)
            return self._wrapped(result, op.outputs[0])
        op.structure = tree.flatten(result)[1]
        result = tree.map_leaves(lambda y: self.new_tracer(y) if is_variable(y) else y, result)
        op.outputs = tuple(y.link for y in variables_of(result))
        return result

    def operand(self, x: Array) -> Any:
        """The `Var` of a recorded value, or a private copy of a constant."""
        return x.link if self.owns(x) else self.constants.keep(x)

    def _value(self, x: Array) -> Array:
        return x.value if self.owns(x) else freeze(x)

    @staticmethod
    def _map(change: Function, arg: tree.Tree) -> tree.Tree:
        if type(arg) in IMMUTABLE:
            return arg
        return change(arg) if isinstance(arg, Tracer) else tree.map_leaves(change, arg)

    def _wrapped(self, value: Array, var: Var) -> Tracer:
        return (RecordedNumber if type(value) in NUMBERS else self.wrap)(self, value, var)

    def _append(self, op: Op) -> None:
        if len(self.ops) >= MOST_OPERATIONS:
            raise JitError(
                f"jit has recorded {MOST_OPERATIONS:,} operations, which is its limit.",
                "Compile the body of the loop and loop in Python, or use whole-array operations.",
            )
        self.ops.append(op)

    def _open_up(self, func: Function, args: Args, kwargs: Kwargs) -> Array:
        for rule in self.snapshot.batch[func]:
            if rule.kind != "batch" and rule.accepts(kwargs):
                if (result := rule.call(*args, **kwargs)) is not None:
                    return result
        return None

    @staticmethod
    def _is_predictable(op: Op) -> bool:
        if op.func is operator.getitem:
            entries = index_entries(op.args[1])
            return not any(type(entry) is Var and entry.dtype.kind == "b" for entry in entries)
        if op.func is np.where:
            return len(op.args) == 3
        if isinstance(op.func, np.ufunc) or op.func in _WRITES:
            return True
        return op.func in _PREDICTABLE and not any(
            var.dtype.kind in "iu" and var.shape == () for var in op.inputs()
        )


_WRITES = (assign, accumulate)  # recorded as pure: the compiler decides what is done in place


def cannot_repeat(reason: str) -> None:
    """Tell a running `jit` that a program would miss something, so it must run eagerly."""
    for trace in running.get():
        if isinstance(trace, Recorder):
            trace.unrepeatable = reason
