"""A view: it reads again once its buffer has been written, and sends its own writes there.

To find which entries of the buffer it covers, it takes the same view of their positions.
"""

import math
from typing import Any

import numpy as np

from minigrad.array.buffer import Buffer, as_handle, layout_of, read_only_error
from minigrad.array.items import assign, from_parts, get_items, unravel
from minigrad.core.pausing import generator_blocks, paused, paused_below
from minigrad.core.tracing import Tracer, innermost, running
from minigrad.core.values import as_value, cast
from minigrad.devices.placement import is_on_device, on_device_of
from minigrad.operands.conversion import raw_value
from minigrad.operands.copies import current_value
from minigrad.operands.indices import index_entries, is_basic
from minigrad.typing import Array, Function

_LARGE = 4096  # entries; below this, a cotangent for the whole view is as cheap as any operation


def _has_traced_mask(index: Any) -> bool:
    """Such a mask picks a varying number of entries, so `vmap` and `jit` cannot list them."""
    return any(isinstance(x, Tracer) and x.dtype.kind == "b" for x in index_entries(index))


class View:
    """`select(parent)` if there is a function, else `parent[index]`.

    `value` is that result, if the caller has it. `part` is `np.real` or `np.imag` for a view of
    one part of a complex buffer.
    """

    __slots__ = (
        *("_positions", "buffer", "current", "dtype", "index", "parent", "part", "read_during"),
        *("select", "shape", "version", "writable"),
    )

    def __init__(
        self,
        parent: "Buffer | View",
        select: Function | None,
        index: Any = None,
        *,
        value: Array = None,
        part: Function | None = None,
        writable: bool = True,
    ) -> None:
        self.parent, self.select, self.index = parent, select, index
        self.buffer: Buffer = parent.buffer
        self.part: Function | None = part or parent.part
        self.writable: bool = writable and parent.writable
        self.read_during: object = None  # the running traces, when it was last read again
        self._positions: Array = None
        if value is None and self.buffer.private:  # to read now would make the next write copy
            self.version = -1  # out of date, so it is read when first needed
            self.shape: tuple[int, ...] = self.positions().shape
            self.dtype: np.dtype[Any] = np.finfo(parent.dtype).dtype if part else parent.dtype
        else:
            self.version = self.buffer.version
            self.current = self._viewed() if value is None else as_handle(value)
            self.shape, self.dtype = self.current.shape, self.current.dtype

    def _viewed(self) -> Tracer:
        parent, select = self.parent, self.select
        return as_handle(parent.get(self.index) if select is None else select(parent.read()))

    def _is_up_to_date(self) -> bool:
        # A value read under other traces may be on a tape that a checkpoint has since thrown away.
        during = self.read_during
        return self.version == self.buffer.version and (during is None or during is running.get())

    def read(self) -> Tracer:
        if self.version == self.buffer.version and self.read_during is None:
            return self.current  # the common case: no write since the view was made
        if not self._is_up_to_date():
            if (below := paused_below.get()) > 0 or (generator_blocks and not below):
                with paused(below=-1):  # the result is kept, so it needs its derivative
                    return self.read()
            with self.buffer.lock:
                self.current = self._viewed()
                self.version, self.read_during = self.buffer.version, running.get()
        return self.current

    read_metadata = read

    def get(self, index: Any) -> Array:
        if not self.buffer.shape or (self._is_up_to_date() and not self._is_sparse_read(index)):
            return get_items(self.read(), index)
        items = self.buffer.get(self._locate(index))  # without reading the whole view
        return self.part(items) if self.part else items

    def _is_sparse_read(self, index: Any) -> bool:
        """Whether this looks like `x.T[i]` in a loop, where each `x.T` gets a full cotangent."""
        if self._positions is not None or (size := math.prod(self.shape)) < _LARGE:
            return False
        if not is_basic(index) or innermost([index]) is not None:
            return False
        picked: int = np.broadcast_to(False, self.shape)[index].size
        return picked * 64 < size

    def set(self, index: Any, value: Array, how: Function = assign) -> None:
        if not self.writable:
            raise read_only_error()
        if index is Ellipsis and self.select is None:
            self.parent.set(self.index, value, how)
        elif not self.buffer.shape:  # one entry, which no index array can name
            updated = how(self.read(), index, value)
            if updated.size:
                self._store(..., current_value(np.reshape(updated, ())), assign)
        elif (self.part and how is not assign) or _has_traced_mask(index):
            self.set(..., how(self.read(), index, value))
        else:
            self._store(self._locate(index), value, how)

    def positions(self) -> Array:
        if self._positions is None:
            chain = [self]  # a loop, since `v = v[1:]` can make the chain too long for recursion
            while isinstance(parent := chain[-1].parent, View) and parent._positions is None:
                chain.append(parent)
            for view in reversed(chain):
                view._positions = view._positions_within(view.parent.positions())
        return self._positions

    def _positions_within(self, above: Array) -> Array:
        if self.select is None:
            return get_items(above, self.index)
        # np.real and np.imag cover the same entries as their parent.
        return self.select(above) if self.part is self.parent.part else above

    def layout(self) -> Array:
        """The value shows the layout, unless it is batched or was gathered by its positions."""
        if not self.buffer.version and not self.buffer.has_positions():
            if np.ndim(value := raw_value(self.current)) == len(self.shape):
                return value
        positions = self.positions()
        return layout_of(positions) if isinstance(positions, Tracer) else positions

    def _locate(self, index: Any) -> tuple[Array, ...]:
        """The index into the buffer that names the same entries."""
        positions = self.positions()
        for entry in index_entries(index):
            if type(entry) is not int and is_on_device(entry):
                positions = on_device_of(entry, positions)
        return unravel(get_items(positions, index), self.buffer.shape)

    def _store(self, place: Any, value: Array, how: Function) -> None:
        if self.part:
            old = self.buffer.get(place)
            new = cast(as_value(value), self.dtype)
            value = from_parts(new, old.imag) if self.part is np.real else from_parts(old.real, new)
        self.buffer.set(place, value, how)
