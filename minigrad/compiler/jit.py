"""`jit` itself: which program serves a call, and when to record a new one."""

import functools
import threading
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, ParamSpec, Protocol, TypeVar

import numpy as np

from minigrad import tree
from minigrad.compiler.bindings import Bindings
from minigrad.compiler.emit import Compiled
from minigrad.compiler.opaque import EffectLog, OpaqueFailure
from minigrad.compiler.pipeline import compile_program
from minigrad.compiler.program import Program
from minigrad.compiler.record import Recorder
from minigrad.compiler.signature import Traced, split, with_data, with_static
from minigrad.core.tracing import running
from minigrad.errors import InputError, JitError, JitWarning, warn
from minigrad.operands.copies import private_copy
from minigrad.registry.plugins import current_snapshot
from minigrad.registry.wrapper import Wrapper
from minigrad.transforms import boundary
from minigrad.typing import Args, Function, Kwargs, Transformed

P = ParamSpec("P")
R = TypeVar("R", covariant=True)

MOST_SIGNATURES = 64
MOST_BRANCHES = 16  # programs for one signature
# Each recording adds HITS_PER_MISS to a running cost, and each cache hit takes 1 off it. A function
# runs eagerly once that cost is as high as MOST_MISSES recordings with no hit would make it.
HITS_PER_MISS = 4
MOST_MISSES = 32
_MOST_COST = MOST_MISSES * HITS_PER_MISS
_KEEPS_MISSING = (
    "it keeps missing its cache. Its shapes, static arguments or branches, or the globals that it "
    "names, change too often. Pass what changes as an array argument, and use np.where instead "
    "of `if`"
)


@dataclass(frozen=True, slots=True)
class Recording:
    compiled: Compiled
    bindings: Bindings
    has_effects: bool  # if so, the program takes an effect log after the data
    written: list[int]  # the inputs that the function writes into; their new values come last
    caught: set[type]  # the exceptions that the function catches on this path


class Jitted(Transformed[P, R], Protocol[P, R]):
    """What `jit` returns: a function, with a method that shows its generated source.

    >>> print(mg.jit(np.tanh).source(np.zeros(3)))
    def compiled_tanh(x0):
        v0 = np.tanh(x0)
        return (v0,)
    """

    def source(self, *args: P.args, **kwargs: P.kwargs) -> str: ...


class Jit(Wrapper):
    def __init__(self, f: Function, static_argnums: int | Sequence[int]) -> None:
        super().__init__(f, static_argnums)
        self._static = boundary.check_argnums(static_argnums, "static_argnums")
        self._cache: dict[Hashable, tuple[Recording, ...]] = {}
        self._lock = threading.Lock()
        self._recording_cost = 0
        self._warned = False

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._serve(args, kwargs)[0]

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else _Bound(self, instance)

    def source(self, /, *args: Any, **kwargs: Any) -> str:
        """The generated Python that serves these arguments. Finding it takes one call."""
        copies, keywords = tree.map_leaves(private_copy, (args, kwargs))
        recording = self._serve(copies, keywords, insist=True)[1]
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
        if running.get() or (
            snapshot.observers and any(o.reads_values for o in snapshot.observers)
        ):
            return self.function(*args, **kwargs), None
        marked = with_static(args, self._static) if self._static else args
        data: list[Any] = []
        signature: list[object] = [snapshot, len(args)]
        try:
            split((*marked, kwargs) if kwargs else marked, data, signature)
            candidates = self._cache.get(key := tuple(signature), ())
        except Traced:
            return self.function(*args, **kwargs), None
        except InputError:
            raise
        except TypeError as error:
            return self._run_unhashable(args, kwargs, error), None

        effects, crash = None, None
        for recording in candidates:
            if not recording.bindings.still_hold():
                continue
            if crash is not None and type(_error_in(crash)) not in recording.caught:
                continue  # only a path that catches the exception can be the function's
            try:
                if recording.has_effects:
                    effects = (effects or EffectLog()).rewound()
                    outputs = recording.compiled.run(*data, effects)
                else:
                    outputs = recording.compiled.run(*data)
            except Exception as error:
                crash = error
                continue
            if outputs is not None:  # otherwise a guard has failed
                if self._recording_cost:
                    self._recording_cost -= 1
                if recording.written:
                    _write_back(outputs, data, recording.written)
                return outputs[0], recording

        has_given_up = not insist and self._has_given_up(candidates)
        if has_given_up:
            self._warn(_KEEPS_MISSING)
            # Only a recorder can skip the hooks that have fired, or tell whose fault a crash is.
            if not effects and crash is None:
                return self.function(*args, **kwargs), None
        recorder = Recorder(snapshot, (effects or EffectLog()).rewound(), crash)
        program, values, written = self._record(recorder, marked, kwargs, data)
        if crash is not None:
            self._raise_if_faulty(_error_in(crash), recorder.caught)
        _write_back(values, data, written)
        if recorder.unrepeatable:
            self._recording_cost = _MOST_COST
            self._warn(recorder.unrepeatable)
        if recorder.unrepeatable or has_given_up:
            return values[0], None
        self._recording_cost += HITS_PER_MISS
        compiled, has_effects = compile_program(program, snapshot), recorder.effects_var is not None
        new = Recording(compiled, Bindings(self.function), has_effects, written, recorder.caught)
        return values[0], self._store(key, new)

    def _raise_if_faulty(self, crash: Exception, caught: set[type]) -> None:
        """A program raised `crash`, and the function has just returned for the same arguments.

        Had it been the user's error, the function would have raised it too, or caught it.
        """
        # Under the caller's `np.errstate` or warning filter, simplified arithmetic may raise for an
        # overflow that the function's own arithmetic does not have. That is no fault.
        if type(crash) in caught or isinstance(crash, (FloatingPointError, RuntimeWarning)):
            return
        raise JitError(
            f"the compiled program of {self.__name__} raised {type(crash).__name__}: {crash}\n"
            "The function itself does not, for the same arguments.",
            "If a pure primitive fails only at times, do not call it pure. Otherwise this is a\n"
            "fault in minigrad: report it, and call the function without mg.jit meanwhile.",
        ) from crash

    def _has_given_up(self, candidates: tuple[Recording, ...]) -> bool:
        if self._recording_cost >= _MOST_COST:
            return True
        # Once it has warned, a full cache stays as it is: evicting would only cause more misses.
        if not candidates:
            return self._warned and len(self._cache) >= MOST_SIGNATURES
        return self._warned and sum(r.bindings.still_hold() for r in candidates) >= MOST_BRANCHES

    def _record(
        self, recorder: Recorder, args: Args, kwargs: Kwargs, data: list[Any]
    ) -> tuple[Program, Args, list[int]]:
        """Run the function. Return its program, its outputs, and the inputs that it wrote into."""
        with recorder:
            tracers = [recorder.new_tracer(x) for x in data]
            inputs = [tracer._payload for tracer in tracers]
            arguments = with_data(args, kwargs, iter(tracers))
            result = boundary.call_traced(recorder, self.function, *arguments)
            written = [i for i, tracer in enumerate(tracers) if tracer._payload is not inputs[i]]
            results, structure = tree.flatten((result, *[tracers[i] for i in written]))
            outputs = [recorder.operand(y) for y in results]
            values = [private_copy(y._value if recorder.owns(y) else y) for y in results]
        if recorder.effects_var is not None:
            inputs.append(recorder.effects_var)
        ops, recorder.ops = recorder.ops, []
        errors = frozenset(recorder.ignored_errors)
        program = Program(self.__name__, inputs, ops, outputs, structure, errors)
        return program, tree.unflatten(structure, values), written

    def _store(self, key: Hashable, recording: Recording) -> Recording:
        with self._lock:
            self._cache[key] = (recording, *self._cache.pop(key, ()))[:MOST_BRANCHES]
            if len(self._cache) > MOST_SIGNATURES:
                del self._cache[next(iter(self._cache))]
        return recording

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


class _Bound(functools.partial[Any]):
    """A compiled method of one instance, whose `source` needs no `self` either."""

    def __init__(self, method: Jit, instance: object) -> None:
        functools.update_wrapper(self, method, updated=())
        del self.__wrapped__  # type: ignore[attr-defined]  # its signature still has `self`

    def source(self, /, *args: Any, **kwargs: Any) -> str:
        return Jit.source(self.func, *self.args, *args, **kwargs)  # type: ignore[arg-type]


def _error_in(crash: Exception) -> Exception:
    return crash.error if isinstance(crash, OpaqueFailure) else crash


def _write_back(outputs: Args, data: list[Any], written: list[int]) -> None:
    """Carry out the function's writes into its arguments."""
    for position in written:
        target = data[position]
        others = (x for i, x in enumerate(data) if i != position and type(x) is np.ndarray)
        if type(target) is np.ndarray and any(np.shares_memory(target, x) for x in others):
            raise JitError(
                "the function writes into an argument that shares memory with another one.",
                "Pass a copy of one of them: under jit each argument is an array of its own.",
            )
    for position, value in zip(written, outputs[1:], strict=True):
        data[position][...] = value


def jit(f: Callable[P, R], *, static_argnums: int | Sequence[int] = ()) -> Jitted[P, R]:
    """Compile a pure function. What is not an argument (attributes, the contents of captured
    arrays, random draws) is fixed when it is recorded, and Python side effects happen only then.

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
