"""`jit` itself: which program serves a call, and when to record a new one."""

import threading
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from minigrad import tree
from minigrad.compiler.bindings import Bindings
from minigrad.compiler.dead_code import drop_dead_code
from minigrad.compiler.effects import delay_effects
from minigrad.compiler.emit import Compiled, emit
from minigrad.compiler.program import Identical, Program, is_variable
from minigrad.compiler.record import Recorder
from minigrad.core.tracing import Tracer, running
from minigrad.core.values import detached
from minigrad.errors import InputError, JitError, JitWarning, warn
from minigrad.operands import is_object_array
from minigrad.registry.plugins import current_snapshot
from minigrad.registry.snapshot import Snapshot
from minigrad.transforms import boundary
from minigrad.typing import Args, Function, Kwargs
from minigrad.wrapper import Wrapper

MOST_SIGNATURES = 64
MOST_BRANCHES = 16  # programs for one signature
MOST_MISSES = 32  # beyond those that hits have paid for
HITS_PER_MISS = 4


@dataclass(frozen=True)
class Recording:
    compiled: Compiled
    bindings: Bindings
    structure: tree.Structure  # of the result
    written: list[int]  # the inputs that the function writes into; their new values come last

    def deliver(self, outputs: list[Any], inputs: list[Any]) -> tree.Tree:
        for position in reversed(self.written):
            inputs[position][...] = outputs.pop()
        return tree.unflatten(self.structure, outputs)


class Call:
    """The arguments of one call, split into data and a signature."""

    def __init__(self, args: Args, kwargs: Kwargs, static: tuple[int, ...]) -> None:
        if static:
            if not all(-len(args) <= n < len(args) for n in static):
                raise InputError(
                    f"static_argnums={static} is out of range for {len(args)} arguments.",
                    "Pass static arguments by position; static_argnums counts them from 0.",
                )
            fixed = {n % len(args) for n in static}
            args = [_Static(arg) if n in fixed else arg for n, arg in enumerate(args)]
        self.leaves, self.structure = tree.flatten((tuple(args), kwargs))
        self.data: list[Any] = []
        self.is_traced = False
        signature: list[object] = [self.structure]
        for leaf in self.leaves:
            if type(leaf) is np.ndarray and leaf.dtype.kind in "biufc":
                # Strides decide whether `reshape` gives a view.
                signature.append((leaf.shape, leaf.dtype, leaf.strides))
                self.data.append(leaf)
            elif isinstance(leaf, Tracer) or is_object_array(leaf):
                self.is_traced = True
            elif _is_data(leaf):
                signature.append((type(leaf), np.shape(leaf), getattr(leaf, "dtype", None)))
                self.data.append(leaf)
            else:
                signature.append(leaf if type(leaf) is _Static else _Static(leaf))
        self.signature = tuple(signature)

    def arguments(self, data: Sequence[Any]) -> tuple[Args, Kwargs]:
        supply = iter(data)
        leaves = [
            leaf.value if type(leaf) is _Static else next(supply) if _is_data(leaf) else leaf
            for leaf in self.leaves
        ]
        args, kwargs = tree.unflatten(self.structure, leaves)
        return args, kwargs


def _is_data(leaf: object) -> bool:
    return is_variable(leaf) and (type(leaf) is np.ndarray or not isinstance(leaf, np.ndarray))


class _Static(Identical):
    """An argument that is part of the signature. `1`, `1.0` and `True` are different ones."""

    __slots__ = ()


class Jit(Wrapper):
    def __init__(self, f: Function, static_argnums: int | Sequence[int]) -> None:
        super().__init__(f, static_argnums)
        self._static = boundary.check_argnums(static_argnums, "static_argnums")
        self._cache: dict[Hashable, tuple[Recording, ...]] = {}
        self._lock = threading.Lock()
        self._debt = 0  # misses, less what hits have paid back
        self._warned = False

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._serve(args, kwargs)[0]

    def source(self, /, *args: Any, **kwargs: Any) -> str:
        """The generated Python that serves these arguments. Finding it takes one call."""
        args, kwargs = tree.map_leaves(detached, (args, kwargs))
        recording = self._serve(args, kwargs, insist=True)[1]
        if recording is None:
            raise JitError(
                "there is no compiled program for this call: it runs eagerly.",
                "Ask for the source outside any transform and outside debug_nans.",
            )
        return recording.compiled.source

    def _serve(
        self, args: Args, kwargs: Kwargs, insist: bool = False
    ) -> tuple[tree.Tree, Recording | None]:
        snapshot = current_snapshot()
        if running.get() or snapshot.watches_values:
            return self.function(*args, **kwargs), None
        call = Call(args, kwargs, self._static)
        if call.is_traced:
            return self.function(*args, **kwargs), None
        key = (snapshot, call.signature)
        try:
            candidates = self._cache.get(key, ())
        except TypeError as error:
            return self._run_unhashable(args, kwargs, error), None
        for recording in candidates:
            if recording.bindings.still_hold():
                if (outputs := recording.compiled.run(*call.data)) is not None:
                    self._debt -= self._debt > 0
                    return recording.deliver(outputs, call.data), recording
        if self._debt >= MOST_MISSES * HITS_PER_MISS and not insist:
            self._warn(
                "it keeps missing its cache. Its shapes, static arguments or branches, or the "
                "globals that it names, change too often. Pass what changes as an array argument, "
                "and use np.where instead of `if`"
            )
            return self.function(*args, **kwargs), None
        self._debt += HITS_PER_MISS
        return self._record(call, key, snapshot)

    def _record(
        self, call: Call, key: Hashable, snapshot: Snapshot
    ) -> tuple[tree.Tree, Recording | None]:
        with Recorder(snapshot) as recorder:
            tracers = [recorder.new_tracer(x) for x in call.data]
            inputs = [tracer.link for tracer in tracers]
            result = boundary.call_traced(recorder, self.function, *call.arguments(tracers))
            results, structure = tree.flatten(result)
            written = [i for i, tracer in enumerate(tracers) if tracer.link is not inputs[i]]
            results += [tracers[i] for i in written]
            outputs = [recorder.operand(y) for y in results]
            values = [detached(y.value if recorder.owns(y) else y) for y in results]

        program = delay_effects(
            drop_dead_code(Program(self.__name__, inputs, recorder.ops, outputs))
        )
        if program is None or recorder.unrepeatable:
            self._warn(recorder.unrepeatable or "it branches on the result of a hook")
            self._debt = MOST_MISSES * HITS_PER_MISS
            return Recording(Compiled("", print), Bindings(None), structure, written).deliver(
                values, call.data
            ), None
        recording = Recording(emit(program), Bindings(self.function), structure, written)
        with self._lock:
            self._cache[key] = (recording, *self._cache.pop(key, ()))[:MOST_BRANCHES]
            if len(self._cache) > MOST_SIGNATURES:
                del self._cache[next(iter(self._cache))]
        return recording.deliver(values, call.data), recording

    def _run_unhashable(self, args: Args, kwargs: Kwargs, error: TypeError) -> tree.Tree:
        for n in self._static:
            try:
                hash(args[n])
            except TypeError:
                raise InputError(
                    f"static argument {n} cannot be part of a cache key ({error}).",
                    "Pass a tuple instead of a list, and leave arrays out of static_argnums.",
                ) from None
        self._warn(f"an argument is neither a plain array nor hashable ({error}). Use np.asarray")
        return self.function(*args, **kwargs)

    def _warn(self, reason: str) -> None:
        if not self._warned:
            self._warned = True
            warn(JitWarning(f"jit runs {self.__name__} eagerly: {reason}."))


def jit(f: Function, *, static_argnums: int | Sequence[int] = ()) -> Jit:
    """Compile a pure function. What is not an argument (attributes, the contents of captured
    arrays, random draws) is frozen when it is recorded, and Python side effects happen only then.

    The first call runs `f` on real values and records its NumPy calls, a gradient's backward pass
    included. Later calls run generated Python, which `.source(*args)` returns. `hook` and
    `showgrad` fire on every call.

    It records again for a new tree structure, shape, dtype, memory layout, static argument or set
    of plugins, when a global or closure variable that `f` names has been rebound, and when a branch
    or a shape that depends on data turns out otherwise. A function that keeps doing so warns once
    and runs eagerly. Inside another transform, `jit(f)` is `f`.

    >>> step = mg.jit(mg.grad(lambda x: np.sum(np.sin(x))))
    >>> step(np.zeros(2))
    array([1., 1.])
    >>> "np.cos" in step.source(np.zeros(2))
    True
    """
    return Jit(f, static_argnums)
