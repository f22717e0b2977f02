"""NumPy's aliasing, on top of immutable values.

A `Buffer` is an array's memory: its present value, which a write replaces. A `Window` is a view.
It notices when its buffer has been written and reads again, and it sends its own writes to the
buffer. To find which entries it covers, it applies the view to an array of their positions.
"""

import math
import weakref
from typing import Any

import numpy as np

from minigrad.array.constant import CONSTANTS
from minigrad.array.items import assign, get_items, update
from minigrad.core.differentiation import is_paused, paused
from minigrad.core.tracing import Tracer, escaped, freeze, innermost, peek, trace_of
from minigrad.core.values import broadcast, broadcasts_to, cast
from minigrad.errors import TracedWriteError
from minigrad.typing import Array, Function

_NO_INDEX = object()


def layout_of(x: Tracer) -> Array:
    """A plain array laid out in memory as `x` is."""
    value = peek(x)
    batch_axes = value.ndim - len(x.shape)
    return value[(0,) * batch_axes + (...,)] if batch_axes and value.size else value


class Buffer:
    """The memory of a traced array that has been viewed or written."""

    __slots__ = (
        *("_positions", "born", "current", "dtype", "exports", "private"),
        *("shape", "strides", "version"),
    )
    writable = True
    part = None

    def __init__(self, x: Tracer) -> None:
        trace = x.owner
        self.current = trace.wrap(trace, x.value, x.link)
        self.shape, self.dtype = x.shape, x.dtype
        # A value from a differentiation that began after this level must not be written here.
        self.born = x.link if trace is CONSTANTS else trace.level if trace.differentiates else None
        self.version = 0
        self.private = False  # whether nothing else has seen `current`, so it can be overwritten
        self.strides: tuple[int, ...] = ()  # as they were before the first write
        self.exports: tuple[weakref.ref[np.ndarray[Any, Any]], ...] = ()  # from np.asarray
        self._positions: Array = None

    @property
    def buffer(self) -> "Buffer":
        return self

    def look(self) -> Tracer:
        """The present value, for a caller that keeps no hold on its numbers."""
        return self.current

    def read(self) -> Tracer:
        self.private = False
        return self.current

    def get(self, index: Any) -> Array:
        items = get_items(self.current, index)
        if self.private and not isinstance(peek(items), np.generic):
            return items.copy()  # a view would show the next write in place
        return items

    def set(self, index: Any, value: Array, how: Function = assign) -> None:
        self._check_write(index, value)
        if index is Ellipsis and how is assign and self._can_become(value):
            value = cast(freeze(value), self.dtype)
            if value.shape != self.shape:
                value = np.copy(broadcast(value, self.shape), order="C")
            result, private = freeze(value), False
        else:
            result, private = update(how, self.current, index, value, self.private), True
        self.current = result if isinstance(result, Tracer) else CONSTANTS.hold(result)
        self.private = private
        self.version += 1

    def positions(self) -> Array:
        """Each entry's flat index, in an array with this one's layout."""
        if self._positions is None:
            order = np.argsort([-abs(stride) for stride in self._strides()], kind="stable")
            block = np.empty([self.shape[axis] for axis in order], np.intp)
            positions = block.transpose(np.argsort(order))
            positions[...] = np.arange(block.size).reshape(self.shape)
            self._positions = positions
        return self._positions

    def layout(self) -> Array:
        return self.positions() if self.version else layout_of(self.current)

    def index_of(self, flat: Array) -> tuple[Array, ...]:
        """`np.unravel_index`, in operations that also work on a traced index."""
        index = []
        for size in self.shape[:0:-1]:
            index.append(flat % max(size, 1))
            flat = flat // max(size, 1)
        return flat, *reversed(index)

    def _strides(self) -> tuple[int, ...]:
        if not self.strides and self.shape:
            self.strides = layout_of(self.current).strides[-len(self.shape) :]
        return self.strides

    def _can_become(self, value: Array) -> bool:
        """Whether a write of all entries can simply point at `value`."""
        return (
            isinstance(value, Tracer)
            and self.shape != ()
            and value.dtype.kind == self.dtype.kind
            and broadcasts_to(value.shape, self.shape)
        )

    def _check_write(self, index: Any, value: Array) -> None:
        if is_paused(trace_of(self.current)):
            raise write_while_paused()
        source = innermost((index, value))
        if source is not None and source.finished:
            raise escaped()
        if source and source.differentiates and not is_paused(source):
            if source.level > (self.born or math.inf):
                raise TracedWriteError(
                    "a traced value was written into an array of an outer transform, where it "
                    "would outlive its own.",
                    "Write `a = a + b` instead of `a += b`, or make the array with np.zeros_like\n"
                    "inside the inner function, and return it.",
                )
        if self.exports and any(export() is not None for export in self.exports):
            raise TracedWriteError(
                "a traced array was written to while np.asarray's copy of it is still in use, "
                "and the copy would not see the write.",
                "Drop the np.asarray call, or `import minigrad.numpy as np`.",
            )
        self.exports = ()
        self._strides()


def write_while_paused() -> TracedWriteError:
    return TracedWriteError(
        "a traced array was written to while differentiation is off.",
        "Compute the value inside mg.ignore, and write it outside.",
    )


class Window:
    """A view: `select(parent)`, or `parent[index]`, or the `part` of a complex parent."""

    __slots__ = (
        *("_positions", "buffer", "current", "dtype", "index", "parent", "part", "select"),
        *("shape", "version", "writable"),
    )

    def __init__(
        self,
        parent: "Buffer | Window",
        value: Tracer,
        select: Function | None = None,
        *,
        index: Any = _NO_INDEX,
        part: Function | None = None,
        writable: bool = True,
    ) -> None:
        self.parent = parent
        self.buffer: Buffer = parent.buffer
        self.select, self.index = select, index
        self.part: Function | None = part or parent.part
        self.writable: bool = writable and parent.writable
        self.current, self.version = value, self.buffer.version
        self.shape, self.dtype = value.shape, value.dtype
        self._positions: Array = None

    def read(self) -> Tracer:
        if self.version != self.buffer.version:
            with paused(below=0):  # the result is kept, so it needs its derivative
                if self.select is None:
                    value = freeze(self.parent.get(self.index))
                else:
                    value = freeze(self.select(self.parent.read()))
            self.current = value if isinstance(value, Tracer) else CONSTANTS.hold(value)
            self.version = self.buffer.version
        return self.current

    look = read

    def get(self, index: Any) -> Array:
        if self.version == self.buffer.version or not self.buffer.shape:
            return get_items(self.read(), index)
        items = self.buffer.get(self._locate(index))  # without reading the whole view again
        return self.part(items) if self.part else items

    def set(self, index: Any, value: Array, how: Function = assign) -> None:
        if not self.writable:
            raise TracedWriteError(
                "assignment destination is read-only, as this view is in NumPy.",
                "Write into a copy: view.copy().",
            )
        if index is Ellipsis and self.select is None:
            self.parent.set(self.index, value, how)
        elif not self.buffer.shape:  # one entry, which no index array can name
            value = np.reshape(update(how, self.read(), index, value, False), ())
            self._store(..., value, assign)
        elif self.part and how is not assign:
            self.set(..., update(how, self.read(), index, value, False))
        else:
            self._store(self._locate(index), value, how)

    def positions(self) -> Array:
        if self._positions is None:
            above = self.parent.positions()
            if self.select is None:
                self._positions = get_items(above, self.index)
            else:
                self._positions = above if self.select is self.part else self.select(above)
        return self._positions

    def layout(self) -> Array:
        if not self.buffer.version:
            return layout_of(self.current)
        positions = self.positions()
        return layout_of(positions) if isinstance(positions, Tracer) else positions

    def _locate(self, index: Any) -> tuple[Array, ...]:
        return self.buffer.index_of(get_items(self.positions(), index))

    def _store(self, place: Any, value: Array, how: Function) -> None:
        if self.part:
            old = self.buffer.get(place)
            real, imag = (value, old.imag) if self.part is np.real else (old.real, value)
            value = real + 1j * imag
        self.buffer.set(place, value, how)
