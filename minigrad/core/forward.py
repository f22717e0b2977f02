"""Forward mode: each value travels with its tangent, and each frule maps both."""

import numpy as np

from minigrad.core.differentiation import Differentiation
from minigrad.core.rule import Rule
from minigrad.core.tangents import DOES_NOT_EXIST, ZERO, AbstractZero, force
from minigrad.core.tracing import Tracer, bind
from minigrad.core.values import PLAIN, broadcasts_to, cast, is_perturbable
from minigrad.errors import messages
from minigrad.typing import Args, Array, Kwargs


class ForwardTrace(Differentiation):
    """The payload of a tracer is its tangent."""

    hook = "frule"

    def run(self, rule: Rule, args: Args, kwargs: Kwargs) -> Array:
        if rule.kind != "frule":  # such as a decomposition, whose own calls come back to this trace
            return rule.call(*args, **kwargs)
        primals, tangents, any_moves = [], [], False
        for arg in args:
            if isinstance(arg, Tracer) and arg._owner is self:
                primal, tangent, moves = arg._value, arg._payload, arg._payload is not ZERO
            else:
                primal, tangent, moves = self.split(arg)
            primals.append(primal)
            tangents.append(tangent)
            any_moves |= moves
        if kwargs:
            kwargs = {name: self.split(value)[0] for name, value in kwargs.items()}

        if not any_moves:  # then neither does the result
            return self.join(rule, bind(rule.func, primals, kwargs), ZERO)
        if (result := rule.call(tuple(tangents), *primals, **kwargs)) is None:
            return None
        if type(result) is not tuple or len(result) != 2:
            messages.check_result(rule, "frule", result)
        y, dy = result
        if type(y) in PLAIN and type(dy) in PLAIN and y.dtype is dy.dtype:  # the usual result
            if y.shape == dy.shape and y.dtype.kind == "f":
                return self.wrap(self, y, dy)
        return self.join(rule, y, dy)

    def split(self, arg: Array) -> tuple[Array, Array, bool]:
        """A constant's primal, its tangent, and whether that moves. trees.py adds containers."""
        return self.keep(arg), ZERO if is_perturbable(arg) else DOES_NOT_EXIST, False

    def join(self, rule: Rule, y: Array, dy: Array) -> Array:
        """For a result of any type: check its tangent, fit that to it, and make a tracer."""
        y, dy = self.checked_result(rule, y), self.checked_result(rule, force(dy))
        if not is_perturbable(y):
            return y
        if isinstance(dy, AbstractZero):
            return self.wrap(self, y, ZERO)
        shape = getattr(dy, "shape", None)
        if shape != y.shape:
            if shape is None or not (rule.elementwise and broadcasts_to(shape, y.shape)):
                raise messages.misshapen_tangent(rule, dy, y.shape)
            dy = self.broadcast(dy, y)
        return self.wrap(self, y, cast(dy, y.dtype))

    def broadcast(self, dy: Array, y: Array) -> Array:
        """In `scalar + array`, the scalar's tangent moves every entry of the result."""
        return np.broadcast_to(dy, y.shape)
