"""The results as Markdown tables and as a chart."""

import importlib.metadata
import platform
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import geometric_mean, median

Times = dict[str, dict[str, float]]  # seconds, by workload and then by library
RATIOS = [("eager", "autograd"), ("eager", "PyTorch"), ("jit", "PyTorch"), ("jit", "jax.jit")]
MEAN = "geometric mean"
NO_RATIOS = "No peer ran, so there are no ratios."
START, END = "<!-- results -->", "<!-- /results -->"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    rule = ["---", *["---:"] * (len(header) - 1)]
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *rows))


def duration(seconds: float) -> str:
    unit, scale = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("µs", 1e6)
    return f"{number(seconds * scale)} {unit}"


def number(x: float) -> str:
    return f"{x:.0f}" if x >= 100 else f"{x:.1f}" if x >= 10 else f"{x:.2f}"


def times_table(times: Times) -> str:
    names = list(next(iter(times.values())))
    rows = [[workload, *map(duration, row.values())] for workload, row in times.items()]
    return table(["workload", *names], rows)


def speed_ups(times: Times) -> dict[str, dict[str, float]]:
    """For each pair of libraries that ran: how many times as fast ours was on each workload."""
    found = {}
    for ours, peer in RATIOS:
        if {ours, peer} <= next(iter(times.values())).keys():
            ratios = {workload: row[peer] / row[ours] for workload, row in times.items()}
            found[f"{ours} over {peer}"] = ratios | {MEAN: geometric_mean(ratios.values())}
    return found


def median_of(column: dict[str, float]) -> float:
    """The typical speed-up. One workload can lift the geometric mean far above it."""
    return median(ratio for name, ratio in column.items() if name != MEAN)


def ratios_table(times: Times) -> str:
    columns = speed_ups(times)
    if not columns:
        return NO_RATIOS
    names = next(iter(columns.values()))
    rows = [[name, *(number(column[name]) for column in columns.values())] for name in names]
    rows.append(["median", *(number(median_of(column)) for column in columns.values())])
    return table(["speed-up", *columns], rows)


def summary_table(steady: Times, first: Times) -> str:
    """The README's table: one row for each pair of libraries."""
    first_calls = {f"{pair}, first call": column for pair, column in speed_ups(first).items()}
    columns = speed_ups(steady) | first_calls
    rows = [[pair, number(median_of(c)), number(c[MEAN])] for pair, c in columns.items()]
    return table(["speed-up", "median", MEAN], rows) if rows else NO_RATIOS


def machine(packages: Iterable[str]) -> str:
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    versions = ", ".join(f"{name} {importlib.metadata.version(name)}" for name in packages)
    processor = model[1] if model else platform.processor() or platform.machine()
    return f"{processor}, {platform.system()}, Python {platform.python_version()}, {versions}"


def draw(times: Times, path: Path) -> None:
    from matplotlib.figure import Figure

    columns = speed_ups(times)
    figure = Figure(figsize=(1.5 + 2.4 * len(columns), 3.4), layout="constrained")
    panels = figure.subplots(1, len(columns), sharex=True, sharey=True, squeeze=False)[0]
    for panel, (title, ratios) in zip(panels, columns.items(), strict=True):
        colours = ["#2a78b5" if ratio >= 1 else "#d9822b" for ratio in ratios.values()]
        bars = panel.barh(list(ratios), [r - 1 for r in ratios.values()], left=1, color=colours)
        panel.bar_label(bars, [number(ratio) for ratio in ratios.values()], padding=2, fontsize=8)
        panel.axvline(1, color="0.3", linewidth=0.8)
        panel.set_title(title, fontsize=10)
        panel.set_xscale("log")
        panel.xaxis.set_major_formatter("{x:g}")
        panel.spines[["top", "right"]].set_visible(False)
    every = [ratio for ratios in columns.values() for ratio in ratios.values()]
    panels[0].set_xlim(min(*every, 1) / 6, max(*every, 1) * 6)
    panels[0].invert_yaxis()
    figure.supxlabel("times as fast as the peer; left of the line, minigrad is slower", fontsize=9)
    figure.savefig(path, dpi=130)


def fill_in(page: Path, results: str) -> None:
    before, _, rest = page.read_text(encoding="utf-8").partition(START)
    after = rest.partition(END)[2]
    page.write_text(f"{before}{START}\n{results}\n{END}{after}", encoding="utf-8")
