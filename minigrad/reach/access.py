"""The ways in which one object holds another: as an entry, an attribute or a variable."""

import collections
import operator
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

MISSING: Any = object()  # stands for a name that is not bound
NOT_THERE = (AttributeError, LookupError, TypeError, ValueError)  # what reading such a one raises
SEQUENCES = (tuple, list, collections.deque)


class Access(NamedTuple):
    read: Callable[[Any, Any], Any]  # (holder, key) -> the value
    write: Callable[[Any, Any, Any], None] | None  # (holder, key, value)
    spelling: str  # how the user would write it


def _read_cell(function: Any, name: str) -> Any:
    return function.__closure__[function.__code__.co_freevars.index(name)].cell_contents


def _write_cell(function: Any, name: str, value: object) -> None:
    function.__closure__[function.__code__.co_freevars.index(name)].cell_contents = value


ITEM = Access(operator.getitem, operator.setitem, "{holder}[{key!r}]")
# This passes over a class's own `__getattr__` and `__setattr__`, so no code of the user's runs.
ATTRIBUTE = Access(object.__getattribute__, object.__setattr__, "{holder}.{key}")
# Of a class or a module.
MEMBER = Access(lambda owner, name: vars(owner).get(name, MISSING), setattr, "{holder}.{key}")
GLOBAL = Access(
    lambda function, name: function.__globals__.get(name, MISSING),
    lambda function, name, value: operator.setitem(function.__globals__, name, value),
    "{key}",
)
CELL = Access(_read_cell, _write_cell, "{key}")
DEFAULTS = Access(getattr, setattr, "{holder}.{key}")
IMPORT = Access(lambda _, name: sys.modules.get(name, MISSING), None, "{key}")
CONVERTED = Access(lambda holder, convert: convert(holder), None, "{holder}")


def read(access: Access, holder: object, key: object) -> Any:
    """The value, or `MISSING` if there is none: the holder may have changed in any way."""
    try:
        return access.read(holder, key)
    except NOT_THERE:
        return MISSING


def items_of(x: object) -> dict[Any, Any]:
    """The entries of a dict or a sequence, by key or index. Anything else has none."""
    if isinstance(x, dict):
        return dict(x)
    return dict(enumerate(x)) if isinstance(x, SEQUENCES) else {}
