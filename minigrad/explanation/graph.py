"""The graph of the steps, as Mermaid and as DOT. An edge that carries no derivative is dashed."""

import html
import re
import shutil
import subprocess
import textwrap
from collections.abc import Sequence

from minigrad.errors import MinigradError
from minigrad.explanation.steps import Gap, Step, edges
from minigrad.explanation.text import derivative_name

# For each kind of derivative: the fill, the border, and whether that is dashed.
_LOOKS = {
    "number": ("#e8f0fe", "#2459c4", False),
    "zeros": ("#fff4d6", "#946200", False),
    "nan": ("#fde3e1", "#c0261c", False),
    "Zero": ("#f4f5f7", "#667085", True),
    "DoesNotExist": ("#f3e9fd", "#7d3bc2", True),
    "gap": ("#ffffff", "#667085", True),
}


def _kind(row: Step | Gap) -> str:
    return "gap" if isinstance(row, Gap) else row.derivative.kind


def _lines(row: Step | Gap, mode: str) -> list[str]:
    if isinstance(row, Gap):
        return [row.label]
    derivative = f"{derivative_name(mode)} {row.derivative.text}"
    where = ", ".join(filter(None, (row.line.place, row.source)))
    lines = [row.label, f"value {row.value.text}", derivative, where]
    return [*lines, row.note] if row.note else lines


def _mermaid_text(text: str) -> str:
    # A label may hold HTML, Markdown, maths and directives, so escape all but plain characters.
    return re.sub(r"[^A-Za-z0-9 .,=()+-]", lambda match: f"#{ord(match[0])};", text)


def mermaid(mode: str, rows: Sequence[Step | Gap]) -> str:
    lines = ["flowchart TD"]
    for n, row in enumerate(rows):
        first, *rest = map(_mermaid_text, _lines(row, mode))
        lines.append(f'  n{n}["{"<br/>".join([f"<b>{first}</b>", *rest])}"]:::{_kind(row)}')
    lines += [f"  n{a} {'-->' if live else '-.->'} n{b}" for a, b, live in edges(rows, mode)]
    for kind in dict.fromkeys(map(_kind, rows)):
        fill, border, dashed = _LOOKS[kind]
        dashes = ",stroke-dasharray:4 3" if dashed else ""
        lines.append(f"  classDef {kind} fill:{fill},stroke:{border},color:#1c2330{dashes}")
    return "\n".join(lines) + "\n"


def _dot_text(text: str) -> str:
    return html.escape(text.replace("\\", "\\\\")) or " "  # Graphviz expands escapes such as \N


def dot(mode: str, rows: Sequence[Step | Gap]) -> str:
    lines = [
        "digraph {",
        "  graph [ranksep=0.3, nodesep=0.3, pad=0.1]",
        '  node [shape=box, fontname="Helvetica", fontsize=11, fontcolor="#1c2330", margin=0.12]',
        "  edge [arrowsize=0.7]",
    ]
    for n, row in enumerate(rows):
        fill, border, dashed = _LOOKS[_kind(row)]
        texts = _lines(row, mode)
        texts[4:] = textwrap.wrap("".join(texts[4:]), 44)  # the note; Mermaid wraps by itself
        first, *rest = map(_dot_text, texts)
        small = [f'<font point-size="9" color="{border}">{text}</font>' for text in rest[2:]]
        label = "<br/>".join([f"<b>{first}</b>", *rest[:2], *small])
        style = "rounded,filled,dashed" if dashed else "rounded,filled"
        lines.append(
            f'  n{n} [label=<{label}>, style="{style}", fillcolor="{fill}", color="{border}"]'
        )
    for a, b, live in edges(rows, mode):
        look = 'color="#2459c4"' if live else 'color="#98a2b3", style=dashed'
        lines.append(f"  n{a} -> n{b} [{look}]")
    return "\n".join([*lines, "}"]) + "\n"


def svg(source: str) -> str:
    """The SVG that Graphviz makes of a graph in DOT."""
    fix = "Install Graphviz (graphviz.org), or use .mermaid() or .save('page.html') instead."
    if (program := shutil.which("dot")) is None:
        raise MinigradError("an SVG needs Graphviz's `dot` program, which is not on PATH.", fix)
    run = subprocess.run(
        [program, "-Tsvg"], input=source, capture_output=True, encoding="utf-8", check=False
    )
    if run.returncode:
        raise MinigradError(f"Graphviz could not draw the graph: {run.stderr.strip()}", fix)
    return run.stdout
