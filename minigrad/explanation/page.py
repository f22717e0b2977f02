"""HTML: a table for Jupyter, and the same table in a page that steps through it.

Everything that the user wrote is escaped here. The script gets numbers and plain text, as JSON,
and never builds markup from them.
"""

import base64
import hashlib
import json
import linecache
from collections.abc import Sequence
from html import escape
from importlib import resources

from minigrad.explanation.steps import Gap, Step, edges
from minigrad.explanation.story import frames
from minigrad.explanation.summary import Summary, printable
from minigrad.explanation.text import derivative_name, results

_MOST_LINES = 60  # of one function; of a longer one, only the lines that made steps are listed


def _asset(name: str) -> str:
    return resources.files("minigrad.explanation").joinpath(name).read_text(encoding="utf-8")


def _chip(summary: Summary) -> str:
    return f'<span class="mg-chip mg-{summary.kind}">{escape(summary.text)}</span>'


def _row(row: Step | Gap, with_code: bool) -> str:
    if isinstance(row, Gap):
        return f'<tr class="mg-gap"><td colspan="5">{escape(row.label)}</td></tr>'
    call = f" = {escape(row.call)}" if row.call else ""
    inside = f"<small>in {escape(row.within[0])}</small>" if row.within else ""
    plugin = f" <span>{escape(row.plugin)}</span>" if row.plugin else ""
    code = f" <code>{escape(row.line.code)}</code>" if with_code else ""
    return (
        f'<tr><td class="mg-step"><b>{escape(row.name)}</b>{call}</td>'
        f'<td class="mg-value">{escape(row.value.text)}</td>'
        f'<td class="mg-derivative">{_chip(row.derivative)} '
        f'<small class="mg-note">{escape(row.note)}</small></td>'
        f'<td class="mg-rule">{escape(row.rule)}{plugin}{inside}</td>'
        f'<td class="mg-line">{escape(row.at.removeprefix("line "))}{code}</td></tr>'
    )


def _table(mode: str, rows: Sequence[Step | Gap], with_code: bool) -> str:
    names = ("step", "value", derivative_name(mode), "rule and plugin", "line")
    body, previous = [], None
    for row in rows:
        line = row.line if isinstance(row, Step) else None
        body.append(_row(row, with_code and line != previous))
        previous = line
    head = "".join(f"<th>{name}</th>" for name in names)
    return f"<table><thead><tr>{head}</tr></thead><tbody>{''.join(body)}</tbody></table>"


def fragment(title: str, mode: str, rows: Sequence[Step | Gap]) -> str:
    return (
        '<div class="mg-explain tex2jax_ignore mathjax_ignore">'  # or Jupyter would typeset $...$
        f"<style>{_asset('table.css')}</style>"
        f"<p><b><code>{escape(title)}</code></b>, {mode} mode</p>{_table(mode, rows, True)}</div>"
    )


def _listing(rows: Sequence[Step | Gap]) -> tuple[str, list[int | None]]:
    """The user's functions, and for each row the position of its line among theirs."""
    lines = [row.line if isinstance(row, Step) and row.line.code else None for row in rows]
    files: dict[str, set[int]] = {}
    for line in filter(None, lines):
        around = line.function if len(line.function) <= _MOST_LINES else ()
        files.setdefault(line.path, set()).update(around, [line.number])
    parts: list[str] = []
    position: dict[tuple[str, int], int] = {}
    for path, numbers in files.items():
        texts = {n: linecache.getline(path, n).rstrip().expandtabs(4) for n in sorted(numbers)}
        indent = min(len(text) - len(text.lstrip()) for text in texts.values() if text)
        for number, text in texts.items():
            position[path, number] = len(parts)
            apart = "" if number - 1 in numbers else ' class="apart"'
            parts.append(f"<li{apart}><i>{number}</i>{escape(printable(text[indent:]))}</li>")
    return "".join(parts), [line and position[line.path, line.number] for line in lines]


def page(title: str, mode: str, rows: Sequence[Step | Gap]) -> str:
    listing, lines = _listing(rows)
    data = {"frames": frames(mode, rows), "edges": edges(rows, mode), "lines": lines}
    # With "<" escaped, no text can hold </script>.
    as_json = json.dumps(data, separators=(",", ":"), default=vars).replace("<", "\\u003c")
    script = _asset("page.js")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    caption, _ = results(mode, rows)
    return f"""<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{digest}'">
<title>{escape(title)}, {mode} mode</title>
<style>{_asset("table.css")}{_asset("page.css")}</style></head>
<body class="mg-explain">
<header><h1><code>{escape(title)}</code> <span>{mode} mode</span></h1>
<nav aria-label="Steps">
<button id="first" title="Home">Start</button>
<button id="back" title="Left arrow">&larr; Back</button>
<button id="next" title="Right arrow">Next &rarr;</button>
<button id="last" title="End: {caption.lower()}">End</button>
<input id="slider" type="range" min="0" value="0" aria-label="Step"><output id="count"></output>
</nav></header>
<main><aside>
<section id="story" aria-live="polite"><h2 id="phase"></h2><p id="says"></p><ul id="facts"></ul>
</section>
<ol id="code">{listing}</ol>
<dl><dt>{_chip(Summary("0", "zeros"))}</dt><dd>a path, but with slope 0 here</dd>
<dt>{_chip(Summary("Zero()", "Zero"))}</dt><dd>no path</dd>
<dt>{_chip(Summary("DoesNotExist()", "DoesNotExist"))}</dt><dd>cannot be perturbed</dd></dl>
</aside>
<div id="scroller"><div id="tape"><svg id="graph" aria-hidden="true"></svg>
{_table(mode, rows, False)}</div></div></main>
<script id="data" type="application/json">{as_json}</script>
<script>{script}</script>
</body></html>
"""
