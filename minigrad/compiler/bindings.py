"""The global and closure variables that a function names. Rebinding one outdates its programs."""

import dis
import functools
import types
from collections.abc import Iterator
from typing import Any

from minigrad.registry.wrapper import Wrapper

_UNBOUND = object()


@functools.lru_cache(maxsize=1024)
def _global_names(code: types.CodeType) -> frozenset[str]:
    loads = {
        i.argval for i in dis.get_instructions(code) if i.opname in ("LOAD_GLOBAL", "LOAD_NAME")
    }
    nested = [_global_names(inner) for inner in code.co_consts if isinstance(inner, types.CodeType)]
    return frozenset(loads).union(*nested)


def _functions_in(f: Any) -> Iterator[types.FunctionType]:
    """The user's code inside minigrad's transforms, partials, methods and callable objects."""
    if isinstance(f, Wrapper):
        yield from _functions_in(f.function)
    elif isinstance(f, functools.partial):
        for part in (f.func, *filter(callable, f.args)):
            yield from _functions_in(part)
    elif isinstance(f, types.MethodType):
        yield from _functions_in(f.__func__)
    elif isinstance(f, types.FunctionType):
        yield f
        yield from _functions_in(getattr(f, "__wrapped__", None))
    elif callable(f) and isinstance(method := type(f).__call__, types.FunctionType):
        yield method


def _contents(cell: types.CellType) -> object:
    try:
        return cell.cell_contents
    except ValueError:
        return _UNBOUND


class Bindings:
    """What the variables that `f` names hold at the time of recording."""

    def __init__(self, f: object) -> None:
        self._globals: list[tuple[dict[str, Any], str, object]] = []
        self._cells: list[tuple[types.CellType, object]] = []
        seen: set[object] = set()
        pending = [f]
        while pending:
            for function in set(_functions_in(pending.pop())) - seen:
                seen.add(function)
                scope = function.__globals__
                named = [
                    (scope, n, scope.get(n, _UNBOUND)) for n in _global_names(function.__code__)
                ]
                cells = [(cell, _contents(cell)) for cell in function.__closure__ or ()]
                self._globals += named
                self._cells += cells
                # A transformed function that it names is recorded with it, so follow that too.
                pending += [value for *_, value in (*named, *cells) if isinstance(value, Wrapper)]

    def still_hold(self) -> bool:
        for scope, name, value in self._globals:
            if scope.get(name, _UNBOUND) is not value:
                return False
        for cell, value in self._cells:  # noqa: SIM110 (this runs on every call)
            if _contents(cell) is not value:
                return False
        return True
