"""Run a function under the recorder, so that the caller sees all that a plain call would do."""

import contextlib
from copy import deepcopy
from typing import Any

import numpy as np

from minigrad import tree
from minigrad.array.constant import CONSTANTS
from minigrad.compiler import draws
from minigrad.compiler.arguments import Copy, Writes, aliases, parts
from minigrad.compiler.draws import RecordedGenerator
from minigrad.compiler.record import Recorder
from minigrad.compiler.state import signature_of
from minigrad.compiler.survey import Survey
from minigrad.core.tracing import Tracer
from minigrad.core.values import is_array
from minigrad.operands.conversion import packed
from minigrad.operands.copies import private_copy
from minigrad.reach.fingerprints import hashes_by_value, is_atom
from minigrad.reach.walk import MOST_LINKS, Reach, replace, root
from minigrad.registry.primitive import Primitive
from minigrad.transforms import boundary
from minigrad.transforms.unwinding import unwinding
from minigrad.typing import Args, Function, Kwargs


class InputsRefused(Exception):
    """The function has raised, maybe because attributes held stand-ins. It has changed nothing."""


class FirstRun:
    """After `call`, it has the function's `result`, its `program`, and what it `changed` in state.

    A dry run carries nothing back to the arguments.
    """

    def __init__(
        self,
        recorder: Recorder,
        survey: Survey,
        args: Args,
        kwargs: Kwargs,
        data: list[Any],
        is_dry: bool,
    ) -> None:
        self.recorder, self._survey, self._is_dry = recorder, survey, is_dry
        self._arguments = (args, kwargs, [link.value for link in survey.inputs])
        self._data = list(data)
        if survey.inputs:
            survey.guard.signature = signature_of(self._arguments, self._data)

    @unwinding
    def call(self, f: Function, name: str, watches_draws: bool) -> None:
        recorder, survey, self._name = self.recorder, self._survey, name
        if not survey.reach.is_complete:
            recorder.refuse(
                f"it can reach more than {MOST_LINKS:,} objects, too many to guard. Keep data in "
                "arrays, or pass pure=True if none of it changes"
            )
        generators = self.global_generators = draws.GlobalGenerators(recorder, watches_draws)
        if survey.roots:
            recorder.while_repeating = generators.allowing_draws
        with recorder:
            self._stand_ins = [self._stand_in(x) for x in self._data]
            self._inputs = [_tracer_of(x)._payload for x in self._stand_ins]
            shared = aliases(self._arguments) if survey.inputs else ()
            copy = Copy(self._arguments, self._stand_ins, shared)
            _, kwargs, attributes = copy.tree
            watch: contextlib.AbstractContextManager[None] = contextlib.nullcontext()
            if watches_draws or survey.may_seed_a_generator():
                watch = draws.watching_calls(recorder, generators)
            try:
                with survey.replaced(attributes), watch:
                    result = boundary.call_traced(recorder, f, copy.positional(), kwargs)
            except Exception as error:
                self._finish(copy, None)
                if survey.has_varying_inputs() and not (self.changed or recorder.unrepeatable):
                    raise InputsRefused from error
                self.write_back()  # what it did before it raised stays done
                draws.refuse_recorded_seed(error)
                raise
            self._finish(copy, result)

    def _stand_in(self, x: Any) -> Any:
        if type(x) is np.random.Generator:
            return RecordedGenerator(self.recorder, deepcopy(x) if self._is_dry else x)
        return self.recorder.new_tracer(x)

    def _finish(self, copy: Copy, result: tree.Tree) -> None:
        recorder = self.recorder
        tracers = [_tracer_of(x) for x in self._stand_ins]
        written = [i for i, x in enumerate(tracers) if x._payload is not self._inputs[i]]
        changes, assigned = copy.changes()
        self.writes = Writes(written, changes, knows_aliases=bool(self._survey.inputs))
        leaves, structure = tree.flatten_whole((result, *[tracers[i] for i in written], *assigned))
        leaves = [_tracer_of(packed(y)) for y in leaves]

        self._check_state()
        self._check_callbacks(copy)
        self._check_texts(leaves)
        self._check_objects([y for y in leaves if not (is_atom(y) or self._is_ours(y))])
        outputs = [y if _has_escaped(y) else recorder.operand(y) for y in leaves]
        plain = [y if _has_escaped(y) else self._copy_of(y) for y in leaves]
        self.result, *self._values = tree.unflatten(structure, plain)
        self.program = recorder.program(self._name, self._inputs, outputs, structure)

    def write_back(self) -> None:
        survey = self._survey
        if not self._is_dry:
            captured = survey.guard.captured(survey.values)
            self.writes.carry_out(self._arguments, self._data, self._values, captured)
            survey.guard.write_attributes(survey.values, self._arguments[2])
        if survey.inputs:
            before, after = survey.guard.signature, signature_of(self._arguments, [])
            self.changed += survey.guard.changed_inputs(before[0], after[0])

    def _check_state(self) -> None:
        recorder, survey = self.recorder, self._survey
        for x in self._stand_ins:
            if isinstance(x, RecordedGenerator):
                x._check_position()
        if survey.roots:
            self.global_generators.check()
        self.changed, reason = survey.aftermath(list(recorder.repeated.values()), self._data)
        if reason:
            recorder.refuse(reason)
        if self.changed:
            self._settle(survey.walk())

    def _check_callbacks(self, copy: Copy) -> None:
        """A hook that a program keeps would go on using the copies, or an input's old value."""
        repeated = self.recorder.repeated.values()
        called = [f for f in repeated if not (isinstance(f, Primitive) and f.pure)]
        if not called:
            return
        reach = Reach([root(f, "") for f in called])
        if any(map(reach.has, copy.mutable())) or any(map(reach.has_place, self._survey.inputs)):
            self.recorder.refuse(
                "a hook or a primitive closes over a container among its arguments, or over an "
                "attribute that changes. Let it keep what it needs in an object of its own"
            )

    def _check_texts(self, leaves: list[Any]) -> None:
        """The text of a number may be printed, but must not be returned or used as a key."""
        if not (texts := self.recorder.texts):
            return
        reached = (link.value for link in self._survey.reach.links)
        given = (part for _, part in parts(self._arguments))
        keys = [key for x in (*reached, *given) if isinstance(x, dict) for key in x]
        strings = [x for x in (*leaves, *keys) if isinstance(x, str)]
        if any(text in string for text in texts for string in strings):
            self.recorder.refuse(
                "it returns the text of a number, or finds that among the keys of a dict. Return "
                "the number, or name it in static_argnums"
            )

    def _check_objects(self, leaves: list[Any]) -> None:
        """A program returns the same object every time, which is wrong for a new one."""
        survey = self._survey
        for leaf in leaves:
            if isinstance(leaf, Tracer):
                self.recorder.refuse("it stores a traced value of a transform that has returned")
            elif not (is_array(leaf) or survey.reach.has(leaf)):
                held = self._settle(Reach([root(leaf, "")], every_attribute=True))
                is_mutable = not (hashes_by_value(leaf) or callable(leaf))
                if held or (is_mutable and survey.roots):
                    self.recorder.refuse(
                        f"it makes a {type(leaf).__name__}, which a program cannot. Return arrays "
                        "in containers, or register the class with mg.tree.register"
                    )

    def _is_ours(self, x: object) -> bool:
        return isinstance(x, Tracer) and x._owner in (self.recorder, CONSTANTS)

    def _copy_of(self, x: Any) -> Any:
        return private_copy(x._value if self.recorder.owns(x) else x)

    def _settle(self, reach: Reach) -> bool:
        """Put plain values where the function has left recorded ones. Say if there were any."""
        inputs = zip(self._stand_ins, self._data, strict=True)
        plain = {id(stand_in): given for stand_in, given in inputs}
        links = [link for link in reach.links if self._is_ours(_tracer_of(link.value))]
        for link, x in [(link, link.value) for link in links]:
            if id(x) not in plain:
                plain[id(x)] = self._copy_of(_tracer_of(x))
            replace(link, plain[id(x)])
        return bool(links)


def _tracer_of(x: Any) -> Any:
    return x._tracer if type(x) is RecordedGenerator else x


def _has_escaped(x: object) -> bool:
    return isinstance(x, Tracer) and x._owner.finished
