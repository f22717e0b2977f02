"""From what a hook returns to the `Rule`s that the engine calls.

A stranger's rule is checked and kept apart from the engine's arrays here, so that the engine
itself can trust every rule.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from minigrad import tree
from minigrad.core.rule import Rule
from minigrad.core.tangents import Thunk, force
from minigrad.core.tracing import current_value
from minigrad.core.values import private_copy, read_only
from minigrad.errors import EscapedTracerError, MinigradError
from minigrad.operands.conversion import packed
from minigrad.registry.declared import Chain, Declared, NoDerivative
from minigrad.registry.ruleset import Hook
from minigrad.registry.signatures import keywords_of
from minigrad.typing import Args, Array, Function, Kwargs, Pullback, Tangents


def adapt(supplied: Function, hook: Hook, func: Function, plugin: str) -> Iterator[Rule]:
    if isinstance(supplied, Chain):
        for rule in supplied.rules:
            yield from adapt(rule, hook, func, plugin)
        return
    if isinstance(supplied, NoDerivative):
        kind, writes = "non_differentiable", not supplied.pure
        yield Rule(func, kind, supplied.matches, plugin, None, True, writes=writes)  # type: ignore[arg-type]
        return
    declared = supplied if isinstance(supplied, Declared) else Declared(supplied)
    rule = Rule(
        func,
        hook,
        declared.rule,
        plugin,
        keywords_of(declared.rule),
        traced_keywords=hook in ("decompose", "batch"),
        elementwise=declared.elementwise or is_elementwise_ufunc(func),
        writes=declared.writes or not declared.pure,
        source=declared,
    )
    if not callable(supplied):
        raise rule.error(f"is {supplied!r}, not a function", "Return a rule or None from the hook.")
    if hook == "frule" and not declared.pure:
        rule = replace(rule, call=_guarded_frule(rule))
    elif hook == "rrule" and not (declared.pure and declared.selective and _is_ours(declared)):
        rule = replace(rule, call=_guarded_rrule(rule, declared))
    yield rule


def _is_ours(declared: Declared) -> bool:
    """`pure` is a promise about writes only, so a stranger's results are checked all the same."""
    return str(getattr(declared.rule, "__module__", "")).startswith("minigrad.")


def is_elementwise_ufunc(func: Function) -> bool:
    return isinstance(func, np.ufunc) and func.signature is None


def _isolated(values: tree.Tree) -> tree.Tree:
    def isolate(x: Array) -> Array:
        return (
            Thunk(lambda: _isolated(force(x))) if isinstance(x, Thunk) else private_copy(packed(x))
        )

    return tree.map_leaves(isolate, values)


def _check_pair(rule: Rule, result: object, form: str) -> None:
    if not (isinstance(result, (tuple, list)) and len(result) == 2):
        raise rule.error(f"did not return {form}", f"Return {form}, or None to decline the call.")


def _call_guarded(rule: Rule, first: Args, args: Args, kwargs: Kwargs) -> Any:
    # Other pullbacks hold the same primals, so a write into one must fail.
    args, kwargs = tree.map_leaves(lambda x: read_only(current_value(x)), (args, kwargs))
    try:
        return rule.call(*first, *args, **kwargs)
    except MinigradError:
        raise
    except Exception as error:
        call = f"{len(args)} read-only positional arguments and the keywords {list(kwargs)}"
        error.add_note(f"Raised in {rule}, which got {call}.")
        raise


def _guarded_frule(rule: Rule) -> Function:
    def call(tangents: Tangents, /, *args: Any, **kwargs: Any) -> Any:
        result = _call_guarded(rule, (_isolated(tangents),), args, kwargs)
        if result is not None:
            _check_pair(rule, result, "(y, dy)")
        return _isolated(result)

    return call


def _guarded_rrule(rule: Rule, declared: Declared) -> Function:
    pure, selective = declared.pure, declared.selective

    def call(wanted: Sequence[object], /, *args: Any, **kwargs: Any) -> Any:
        first = (wanted,) if selective else ()
        if pure:
            result = rule.call(*first, *args, **kwargs)
        else:
            result = _call_guarded(rule, first, args, kwargs)
        if result is None:
            return None
        _check_pair(rule, result, "(y, pullback)")
        y, pullback = result
        if not callable(pullback):
            raise rule.error("returned no pullback", "Return (y, pullback), with a function last.")
        return y if pure else _isolated(y), _guarded_pullback(rule, pullback, len(args), pure)

    return call


def _guarded_pullback(rule: Rule, pullback: Pullback, count: int, pure: bool) -> Pullback:
    def guarded(dy: Array) -> Tangents:
        try:
            cotangents: object = pullback(dy) if pure else _isolated(pullback(dy))
        except EscapedTracerError as error:
            raise rule.closure_error() from error
        if isinstance(cotangents, (tuple, list)) and len(cotangents) == count:
            return tuple(cotangents)
        got = f"{len(cotangents)}" if isinstance(cotangents, (tuple, list)) else "no tuple of"
        raise rule.error(
            f"returned {got} cotangents for {count} positional argument{'s' * (count != 1)}",
            "Return a tuple with one entry for each, as in `return (dx,)`. Use mg.DoesNotExist()\n"
            "for an argument that has no derivative.",
        )

    return guarded
