"""The trace of `vmap`. Beneath each of its tracers lies the whole batch, along the first axis."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from minigrad import tree
from minigrad.core.differentiation import without_derivatives
from minigrad.core.rule import Rule
from minigrad.core.tracing import Trace, Tracer, Wrap, bind, current_value, innermost
from minigrad.core.values import as_value, is_value, private_copy, zeros
from minigrad.errors import BatchingError, name_of
from minigrad.registry.adapt import is_elementwise_ufunc
from minigrad.registry.primitive import Effect
from minigrad.registry.snapshot import Snapshot
from minigrad.typing import Args, Array, Function, Kwargs


def align_examples(batched: Sequence[bool], args: Args) -> list[Array]:
    """Add axes after each batch axis, so that the examples broadcast as they would alone."""
    rank = max(np.ndim(x) - flag for flag, x in zip(batched, args, strict=True))
    return [
        np.reshape(x, (x.shape[0], *[1] * (rank + 1 - x.ndim), *x.shape[1:]))
        if flag and x.ndim <= rank
        else x
        for flag, x in zip(batched, args, strict=True)
    ]


class BatchTrace(Trace):
    hidden_axes = 1

    def __init__(self, wrap: Wrap, snapshot: Snapshot, size: int) -> None:
        super().__init__(wrap)
        self.snapshot = snapshot
        self.size = size

    def process(self, func: Function, args: Args, kwargs: Kwargs) -> Array:
        by_keyword = bool(kwargs) and innermost(kwargs.values()) is self
        # Opening up a function would lose its derivative rules, for a differentiation outside.
        derivatives = [
            rule
            for _, rule in self.snapshot.supplied(func)
            if rule.kind not in ("batch", "decompose") and rule.accepts(kwargs)
        ]
        closed = isinstance(func, Effect) or any(
            rule.call(*args, **kwargs) if rule.kind == "non_differentiable" else not by_keyword
            for rule in derivatives
        )
        for rule in self.snapshot.batch[func]:
            if not rule.accepts(kwargs) or (by_keyword if rule.kind == "batch" else closed):
                continue
            if rule.kind == "batch":
                result = self._apply(rule, args, kwargs)
            else:
                result = rule.call(*args, **kwargs)
            if result is not None or rule.kind == "body":
                return result
        elementwise = is_elementwise_ufunc(func) or any(rule.elementwise for rule in derivatives)
        if elementwise and not by_keyword and self._all_numbers(args, kwargs):
            values = align_examples(
                [self.owns(arg) for arg in args], [self._beneath(x) for x in args]
            )
            result = bind(func, values, kwargs)
            return tree.map_leaves(lambda y: self.wrap(self, y, None), result)
        return self._loop(func, args, kwargs)

    def convert(self, tracer: Tracer, to: Function) -> Any:
        raise BatchingError(
            f"a batched value was converted to {to.__name__}, but it differs between examples.",
            "Use np.where(condition, a, b) instead of `if`. To write it into an array or index\n"
            "one with it, make that array with np.zeros_like(x) or minigrad.numpy.array. Or loop.",
        )

    def _beneath(self, x: Array) -> Array:
        return x.value if self.owns(x) else current_value(x)

    @staticmethod
    def _all_numbers(args: Args, kwargs: Kwargs) -> bool:
        """Whether all that broadcasts is a positional argument."""
        return not any(map(tree.is_container, args)) and not any(
            np.ndim(value) for value in tree.leaves(kwargs) if is_value(value)
        )

    def _apply(self, rule: Rule, args: Args, kwargs: Kwargs) -> Array:
        batched = tuple(tree.map_leaves(self.owns, arg) for arg in args)
        args, kwargs = tree.map_leaves(self._beneath, (args, kwargs))
        if (result := rule.call(batched, *args, **kwargs)) is None:
            return None

        def wrap(y: Array) -> Array:
            if getattr(y, "shape", ())[:1] != (self.size,):
                fault = f"returned shape {np.shape(y)} for a batch of {self.size}"
                raise rule.error(fault, "Return every result with the batch axis first.")
            return self.wrap(self, private_copy(y) if rule.writes else current_value(y), None)

        return tree.map_leaves(wrap, result)

    def _loop(self, func: Function, args: Args, kwargs: Kwargs) -> Array:
        """With no rule, call the function on each example and stack the results."""

        def example(x: Array, i: int) -> Array:
            if not self.owns(x):
                return current_value(x)
            return private_copy(x.value[i]) if self.size else zeros(x.shape, x.dtype, x) + 1

        results = []
        for i in range(max(self.size, 1)):  # an empty batch still needs the result's shape
            result = bind(func, *tree.map_leaves(lambda x, i=i: example(x, i), (args, kwargs)))  # type: ignore[misc]
            if innermost([result]) is self:
                return self._open_closure(func, args, kwargs)
            results.append(tree.flatten(tree.map_leaves(private_copy, result)))
        columns = zip(*[leaves for leaves, _ in results], strict=False)
        stacked = [self._stacked(func, list(map(as_value, column))) for column in columns]
        if any(structure != results[0][1] for _, structure in results):
            raise ragged(name_of(func))
        return tree.unflatten(results[0][1], stacked)

    def _stacked(self, func: Function, column: list[Array]) -> Array:
        if not is_value(column[0]):
            if any(item != column[0] for item in column):
                raise ragged(name_of(func))
            return column[0]
        if any(np.shape(item) != column[0].shape for item in column):
            raise ragged(name_of(func))
        return self.wrap(self, np.stack(column)[: self.size], None)

    def _open_closure(self, func: Function, args: Args, kwargs: Kwargs) -> Array:
        """The function closes over a batched value, so it cannot run one example at a time."""
        kinds = {rule.kind for _, rule in self.snapshot.supplied(func)}
        openings = [r for r in self.snapshot.batch[func] if r.kind in ("decompose", "body")]
        if kinds & {"frule", "rrule"} or not openings:
            raise BatchingError(
                f"{name_of(func)} closes over a value that the same vmap is batching.",
                "Pass that value as an argument of the mg.primitive.",
            )
        result = openings[0].call(*args, **kwargs)
        return without_derivatives(result) if "non_differentiable" in kinds else result


def ragged(what: str) -> BatchingError:
    return BatchingError(
        f"the result of {what} has a shape that can differ between examples, so it cannot be "
        "batched.",
        "Keep the shape fixed, as np.where(mask, x, 0.0) does, or loop in Python.",
    )
