"""Forward mode: each value travels with its tangent, and each frule maps both."""

from minigrad import tree
from minigrad.core.differentiation import Differentiation
from minigrad.core.rule import Rule
from minigrad.core.tangents import DOES_NOT_EXIST, ZERO, AbstractZero, force
from minigrad.core.tracing import Tracer, bind, current_value, is_plain_index
from minigrad.core.values import broadcast, broadcasts_to, cast, is_perturbable, zero_tangent
from minigrad.typing import Args, Array, Kwargs


class ForwardTrace(Differentiation):
    """The link of a tracer is its tangent."""

    mode, hook = "forward", "frule"

    def apply(self, rule: Rule, args: Args, kwargs: Kwargs) -> Array:
        primals, tangents, perturbed = [], [], False
        for arg in args:
            primal, tangent, moves = self._split(arg)
            primals.append(primal)
            tangents.append(tangent)
            perturbed |= moves
        kwargs = kwargs and tree.map_leaves(current_value, kwargs)
        if not perturbed:
            result = bind(rule.func, primals, kwargs), ZERO
        elif (result := rule.call(tuple(tangents), *primals, **kwargs)) is None:
            return None

        y, dy = result
        if not tree.is_container(y) and not tree.is_container(dy):
            return self._join(rule, y, dy)
        outputs, structure = tree.flatten(y)
        try:
            pairs = zip(outputs, tree.leaves_like(structure, dy, AbstractZero), strict=True)
        except tree.Mismatch as mismatch:
            fault = f"returned a tangent unlike its result: {mismatch}"
            raise rule.error(fault, "Return one tangent for each output.") from None
        return tree.unflatten(structure, [self._join(rule, *pair) for pair in pairs])

    def _split(self, arg: tree.Tree) -> tuple[Array, Array, bool]:
        """Return an argument's primal, its tangent, and whether that has any non-zero part."""
        if isinstance(arg, Tracer) and arg.owner is self:
            return arg.value, arg.payload, arg.payload is not ZERO
        if is_plain_index(arg):
            return arg, DOES_NOT_EXIST, False
        if not tree.is_container(arg):
            return current_value(arg), zero_tangent(arg), False
        leaves, structure = tree.flatten(arg)
        if not any(map(self.owns, leaves)):
            return tree.map_leaves(current_value, arg), zero_tangent(arg), False
        primals, tangents, moves = zip(*map(self._split, leaves), strict=True)
        return tree.unflatten(structure, primals), tree.unflatten(structure, tangents), any(moves)

    def _join(self, rule: Rule, y: Array, dy: Array) -> Array:
        y, dy = self.result_of(rule, y), self.result_of(rule, force(dy))
        if not is_perturbable(y):
            return y
        if dy is ZERO or dy is DOES_NOT_EXIST:
            return self.wrap(self, y, ZERO)
        shape = getattr(dy, "shape", None)
        if shape != y.shape:
            if shape is None or not (rule.elementwise and broadcasts_to(shape, y.shape)):
                got = repr(dy) if shape is None else f"shape {shape}"
                fault = f"returned a tangent of {got} for a result of shape {y.shape}"
                raise rule.error(fault, "Give the tangent the result's shape, or return mg.Zero().")
            dy = broadcast(dy, y.shape, like=y)
        return self.wrap(self, y, cast(dy, y.dtype))
