"""Why is a derivative zero, or NaN? Follow it to the step where that began.

A cause is passed along the graph, against the flow of values for a cotangent and with it for a
tangent, so the note on an input or an output names the step to look at.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from minigrad.explanation.steps import Send, Step, blocked_operands

_MOST_CAUSES = 3


class Cause(NamedTuple):
    step: int
    there: str  # the note on that step
    elsewhere: str  # the note on those that it affects


def diagnose(steps: Sequence[Step], mode: str) -> None:
    """Write the note of each step whose derivative needs one."""
    one_file = len({step.line.path for step in steps}) == 1
    for step in steps:
        step.at = f"line {step.line.number}" if one_file else step.line.place
    causes = _dead_ends(steps)
    if mode == "reverse":
        causes |= _backward_causes(steps)
    else:
        # A constant output has no operands to follow, so blame the cuts of inputs with a tangent.
        moving = [s.index for s in steps if not s.operation and not s.derivative.is_symbolic]
        lost = _few(cause for index in moving for cause in causes.get(index, []))
        causes |= _forward_causes(steps, [cause for cause in lost if steps[cause.step].cut])
    for step in steps:
        found = causes.get(step.index, [])
        notes = [cause.there if cause.step == step.index else cause.elsewhere for cause in found]
        if len(notes) > _MOST_CAUSES:
            notes[_MOST_CAUSES:] = ["and more"]
        step.note = "; ".join(filter(None, [step.note, *notes]))
        step.blames = tuple(cause.step for cause in found)


def _few(causes: Iterable[Cause]) -> list[Cause]:
    return list(dict.fromkeys(causes))[: _MOST_CAUSES + 1]


def _at(step: Step) -> str:
    return f"{step.name}, {step.at}"


def _cut(step: Step, by: str) -> Cause:
    return Cause(step.index, f"cut by {by}", f"cut by {by} ({_at(step)})")


def _unused(step: Step) -> Cause:
    what = "result" if step.operation else "input"
    return Cause(step.index, f"unused {what}", f"leads to an unused result ({_at(step)})")


def _origin(step: Step, kind: str) -> Cause:
    """The step's rule made a derivative of this kind out of one that was not."""
    what = "NaN" if kind == "nan" else "0"
    elsewhere = f"{what} from the rule for {step.operation} ({_at(step)})"
    return Cause(step.index, f"this rule gives {what}", elsewhere)


def _dead_ends(steps: Sequence[Step]) -> dict[int, list[Cause]]:
    """For each step with no path to an output, where its paths end instead."""
    ends: dict[int, list[Cause]] = {}
    reaching = {step.index for step in steps if step.is_output and not _has_no_cotangent(step)}
    for step in reversed(steps):
        if step.derivative.kind == "DoesNotExist" and not (step.operation or step.is_output):
            continue
        if step.cut:
            reaching.discard(step.index)
            ends[step.index] = [_cut(step, step.cut)]
        elif step.index in reaching:
            ends.pop(step.index, None)
        elif step.is_output and step.derivative.kind == "Zero":
            elsewhere = f"leads to an output whose cotangent is Zero() ({_at(step)})"
            ends[step.index] = [Cause(step.index, "its cotangent is Zero()", elsewhere)]
        elif step.index not in ends:
            ends[step.index] = [] if step.is_output else [_unused(step)]
        blocked = blocked_operands(step)
        for operand in step.operands:
            if operand in blocked:
                by = f"the rule for {step.operation}, which returned {blocked[operand].text}"
                found = [_cut(step, by)]
            elif step.index in reaching:
                reaching.add(operand)
                continue
            else:
                found = ends[step.index]
            ends[operand] = _few([*found, *ends.get(operand, [])])
    return ends


def _has_no_cotangent(output: Step) -> bool:
    return output.seed is not None and output.seed.is_symbolic and output.derivative.is_symbolic


def _backward_causes(steps: Sequence[Step]) -> dict[int, list[Cause]]:
    """For each cotangent that is all 0 or holds a NaN, the pullbacks where that began."""
    received: dict[int, list[tuple[Step, Send]]] = {}
    causes: dict[int, list[Cause]] = {}
    for step in reversed(steps):
        kind = step.derivative.kind
        if kind in ("zeros", "nan"):
            shares = received.get(step.index, [])
            found = []
            for sender, send in shares:
                if send.cotangent.kind == kind:
                    inherited = sender.derivative.kind == kind and causes[sender.index]
                    found += inherited or [_origin(sender, kind)]
            if kind == "zeros" and any(send.cotangent.kind == "number" for _, send in shares):
                found = [Cause(step.index, "its shares cancel", f"shares cancel ({_at(step)})")]
            elif step.seed and step.seed.kind == kind:
                found = [Cause(step.index, "", f"from the given cotangent of {step.name}")]
            causes[step.index] = _few(found)
        for send in step.sends:
            received.setdefault(send.to, []).append((step, send))
    return causes


def _forward_causes(steps: Sequence[Step], lost: list[Cause]) -> dict[int, list[Cause]]:
    """For each tangent that is symbolic, all 0 or holds a NaN, the steps where that began.

    `lost` says where moving inputs were cut, which is all that is known of a constant output.
    """
    causes: dict[int, list[Cause]] = {}
    for step in steps:
        kind = step.derivative.kind
        if kind == "number" or (kind == "DoesNotExist" and not step.operation):
            continue
        operands = [steps[index] for index in step.operands]
        if step.cut:
            causes[step.index] = [_cut(step, step.cut)]
        elif step.operation == "constant":
            causes[step.index] = lost
        elif not step.operation and kind == "Zero":
            causes[step.index] = [Cause(step.index, "held still", f"{step.name} is held still")]
        elif not step.operation:
            causes[step.index] = [Cause(step.index, "", f"from the tangent of {step.name}")]
        elif kind == "zeros" and any(x.derivative.kind == "number" for x in operands):
            causes[step.index] = [_origin(step, kind)]
        else:
            alike = [x for x in operands if kind == "Zero" or x.derivative.kind == kind]
            inherited = _few(cause for x in alike for cause in causes.get(x.index, []))
            fresh = [] if step.derivative.is_symbolic else [_origin(step, kind)]
            causes[step.index] = inherited or fresh
    return causes
