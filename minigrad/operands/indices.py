"""Indices in a normal form, and what NumPy does with each kind."""

import operator
from typing import Any

import numpy as np

from minigrad.core.tracing import IMMUTABLE
from minigrad.operands.conversion import as_operand, is_integer
from minigrad.operands.copies import current_value

_KEEP_AXES = frozenset({slice, type(None), type(...)})
_BASIC = _KEEP_AXES | {int}


def as_index(index: Any) -> Any:
    """An index made of integers, slices, `None`, `...` and arrays only."""
    return tuple(map(_index_entry, index)) if isinstance(index, tuple) else _index_entry(index)


def _index_entry(entry: Any) -> Any:
    if type(entry) is slice:
        return as_slice(entry)
    if type(entry) is int or entry is None or entry is Ellipsis:
        return entry
    if isinstance(entry, np.integer):
        return int(entry)
    if isinstance(entry, (list, tuple, range)) and len(entry) == 0:
        return np.zeros(0, np.intp)
    return current_value(as_operand(entry))


def as_slice(span: slice) -> slice:
    """A slice with plain bounds."""
    if {type(span.start), type(span.stop), type(span.step)} <= IMMUTABLE:
        return span
    bounds = (span.start, span.stop, span.step)
    return slice(*(None if bound is None else operator.index(bound) for bound in bounds))


def index_entries(index: Any) -> tuple[Any, ...]:
    return index if type(index) is tuple else (index,)


def is_basic(index: Any) -> bool:
    """Whether NumPy answers this index with a view or a scalar, each entry at most once."""
    if type(index) in _BASIC:
        return True
    entries = index_entries(index)
    return _BASIC.issuperset(map(type, entries)) or all(
        type(entry) in _BASIC or is_integer(entry) for entry in entries
    )


def gives_view(index: Any, ndim: int) -> bool:
    """Whether the index is basic, and does not just name one entry."""
    if type(index) is slice:
        return True
    entries = index_entries(index)
    names_one = len(entries) >= ndim and _KEEP_AXES.isdisjoint(map(type, entries))
    return not names_one and is_basic(index)


def may_repeat(index: Any) -> bool:
    """Whether `x[index]` could name an entry twice, judging by types and never by the numbers."""
    if is_basic(index):
        return False
    return any(
        isinstance(entry, (list, tuple, range))
        or (getattr(entry, "ndim", 0) > 0 and entry.dtype.kind != "b")
        for entry in index_entries(index)
    )
