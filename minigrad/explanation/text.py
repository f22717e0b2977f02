"""The table for a terminal. Each line of the user's code heads the operations that it made."""

import unicodedata
from collections.abc import Sequence

from minigrad.explanation.steps import Gap, Step


def derivative_name(mode: str) -> str:
    return "cotangent" if mode == "reverse" else "tangent"


def results(mode: str, rows: Sequence[Step | Gap]) -> tuple[str, list[Step]]:
    """A heading, and the steps that hold the answer."""
    steps = [row for row in rows if isinstance(row, Step)]
    if mode == "reverse":
        return "Cotangents of the inputs", [step for step in steps if not step.operation]
    return "Tangents of the outputs", [step for step in steps if step.is_output]


def _width(text: str) -> int:
    """The columns that it takes in a terminal: two for a wide character, none for an accent."""
    wide = sum(unicodedata.east_asian_width(c) in "WF" for c in text)
    return len(text) + wide - sum(unicodedata.combining(c) > 0 for c in text)


def _cells(step: Step) -> tuple[str, ...]:
    rule = f"{step.source} in {step.within[0]}" if step.within else step.source
    return step.label, step.value.text, step.derivative.text, rule


def table(title: str, mode: str, rows: Sequence[Step | Gap]) -> str:
    header = ("step", "value", derivative_name(mode), "rule [plugin]")
    cells = {row.index: _cells(row) for row in rows if isinstance(row, Step)}
    widths = [max(map(_width, column)) for column in zip(header, *cells.values(), strict=True)]

    def table_row(texts: Sequence[str]) -> str:
        padded = (text + " " * (n - _width(text)) for text, n in zip(texts, widths, strict=True))
        return ("  " + "   ".join(padded)).rstrip()

    rulers = ["-" * n for n in (*widths[:-1], len(header[-1]))]
    lines = [f"{title}, {mode} mode", "", table_row(header), table_row(rulers)]
    heading = note = None
    for row in rows:
        if isinstance(row, Gap):
            lines.append(f"  ... {row.label}")
            heading = None
            continue
        line = f"{row.line.place}   {row.line.code}".rstrip()
        if line != heading:
            heading = line
            lines.append(heading)
        lines.append(table_row(cells[row.index]))
        # A note that is handed down a chain of steps is given once.
        if row.note and (row.note != note or row.index in row.blames):
            lines.append(f"      <- {row.note}")
        note = row.note if row.operation or row.blames else None
    caption, answers = results(mode, rows)
    lines += ["", f"{caption}:"]
    for step in answers:
        answer = f"  {step.name}: {step.derivative.text}"
        lines.append(f"{answer}  <- {step.note}" if step.note else answer)
    return "\n".join(lines)
