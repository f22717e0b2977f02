"""The table for a terminal. Each line of the user's code heads the operations that it made."""

import unicodedata
from collections.abc import Sequence

from minigrad.explanation.steps import Gap, Step


def derivative_name(mode: str) -> str:
    return "cotangent" if mode == "reverse" else "tangent"


def rule_text(step: Step) -> str:
    """The rule, and the call of the user's that it is a part of."""
    return step.source + (f" in {step.within[0]}" if step.within else "")


def results(mode: str, rows: Sequence[Step | Gap]) -> tuple[str, list[Step]]:
    """A heading, and the steps that hold the answer."""
    steps = [row for row in rows if isinstance(row, Step)]
    if mode == "reverse":
        return "Cotangents of the inputs", [step for step in steps if not step.operation]
    return "Tangents of the outputs", [step for step in steps if step.is_output]


def _width(text: str) -> int:
    wide = sum(unicodedata.east_asian_width(c) in "WF" for c in text)
    return len(text) + wide - sum(unicodedata.combining(c) > 0 for c in text)


def table(title: str, mode: str, rows: Sequence[Step | Gap]) -> str:
    header = ("step", "value", derivative_name(mode), "rule [plugin]")
    cells = {
        row.index: (row.label, row.value.text, row.derivative.text, rule_text(row))
        for row in rows
        if isinstance(row, Step)
    }
    widths = [max(map(_width, column)) for column in zip(header, *cells.values(), strict=True)]

    def aligned(texts: Sequence[str]) -> str:
        padded = (text + " " * (n - _width(text)) for text, n in zip(texts, widths, strict=True))
        return ("  " + "   ".join(padded)).rstrip()

    rulers = ["-" * n for n in (*widths[:-1], len(header[-1]))]
    lines = [f"{title}, {mode} mode", "", aligned(header), aligned(rulers)]
    heading = note = None
    for row in rows:
        if isinstance(row, Gap):
            lines.append(f"  ... {row.label}")
            heading = None
            continue
        if heading != (heading := f"{row.line.place}   {row.line.code}".rstrip()):
            lines.append(heading)
        lines.append(aligned(cells[row.index]))
        # A note that is handed down a chain of steps is given once.
        if row.note and (row.note != note or row.index in row.blames):
            lines.append(f"      <- {row.note}")
        note = row.note if row.operation or row.blames else None
    caption, answers = results(mode, rows)
    lines += ["", f"{caption}:"]
    lines += [f"  {s.name}: {s.derivative.text}" + f"  <- {s.note}" * bool(s.note) for s in answers]
    return "\n".join(lines)
