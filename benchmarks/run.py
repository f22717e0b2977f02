"""Time minigrad beside HIPS autograd, eager PyTorch and jax.jit, on one thread."""

import argparse
import gc
import importlib.util
import os
from pathlib import Path

# The libraries size their thread pools when they are imported.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ[variable] = "1"
os.environ["VECLIB_MAXIMUM_THREADS"] = "1"
CORES = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else set()
if CORES:  # XLA has no setting for it
    os.sched_setaffinity(0, {max(CORES)})

import growth  # noqa: E402
import report  # noqa: E402
from contenders import CONTENDERS, PEERS, check_agreement, missing_peers  # noqa: E402
from timing import interleaved, seconds  # noqa: E402
from tqdm import tqdm  # noqa: E402
from workloads import WORKLOADS, rosenbrock  # noqa: E402

ROOT = Path(__file__).resolve().parent.parent
QUICK_WORKLOADS = ["rosenbrock_100", "logistic"]
CHART = "benchmark.png"


def compare(
    workloads: list[str], libraries: list[str], budget: float
) -> tuple[report.Times, report.Times]:
    """The steady times, and the times of the first calls that compile."""
    for name in libraries:  # imports and start-up belong to no workload
        CONTENDERS[name](rosenbrock(3))()
    gc.freeze()  # nor does scanning what they left behind
    steady, first = {}, {}
    for workload in (progress := tqdm(workloads, unit="workload")):
        progress.set_description(workload)
        calls = {name: CONTENDERS[name](WORKLOADS[workload]) for name in libraries}
        first[workload] = {name: seconds(calls[name]) for name in calls if name.endswith("jit")}
        check_agreement({name: call() for name, call in calls.items()}, workload)
        steady[workload] = interleaved(calls, budget)
    return steady, first


def scaling(quick: bool) -> list[str]:
    n, examples, operations, budget = (20, 50, 10_000, 0.0) if quick else (1000, 1000, 10**6, 1.0)
    rows = []
    with tqdm(total=len(growth.LOOPS) + 2, unit="measurement") as progress:
        for name in growth.LOOPS:
            progress.set_description(name)
            short, long = growth.growth(name, n, budget)
            rows.append([name, *map(report.duration, (short, long)), report.number(long / short)])
            progress.update()
        progress.set_description("vmap")
        times = growth.per_example_gradients(examples, 2 * budget)
        progress.update()
        progress.set_description("memory")
        held = growth.memory(operations)
        progress.update()
    loop = times["a Python loop"]
    batched = [[name, report.duration(t), report.number(loop / t)] for name, t in times.items()]
    return [
        f"### {examples:,} per-example gradients",
        report.table(["", "time", "speed-up"], batched),
        "### Growth",
        report.table(["gradient of a loop", "short", "ten times as long", "ratio"], rows),
        report.table(["forward pass", "held for the backward pass"], list(held.items())),
    ]


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--device", choices=["cpu", "cuda"], default="cpu", help="cuda runs the GPU benchmark")
    add("--quick", action="store_true", help="a smoke test: two workloads, and short loops")
    add("--only", nargs="+", choices=WORKLOADS, help="these workloads, and nothing else")
    add("--peers", nargs="*", choices=PEERS, default=list(PEERS), help="the peers to run")
    add("--output", type=Path, default=ROOT / "build/benchmarks", help="a folder for the results")
    add("--write-docs", action="store_true", help="also fill in the README and the manual")
    options = parser.parse_args()
    if options.write_docs and (options.quick or options.only):
        parser.error("--write-docs needs a full run: drop --quick and --only")
    chosen = options.quick or options.only or options.write_docs or options.peers != list(PEERS)
    if options.device == "cuda" and chosen:
        parser.error("--device cuda takes no other option")
    return options


def main() -> None:
    options, missing = parse_options(), missing_peers()
    if options.device == "cuda":
        if CORES:  # on a GPU, PyTorch's backward pass has a thread of its own, which needs a core
            os.sched_setaffinity(0, CORES)
        import cuda_benchmark

        cuda_benchmark.main()
        return
    peers = [name for name in PEERS if name in options.peers and name not in missing]
    notes = [
        f"{name} is not installed, so it is left out." for name in missing if name in options.peers
    ]
    workloads = options.only or (QUICK_WORKLOADS if options.quick else list(WORKLOADS))
    # This comes first, while the garbage collector does not have the peers' objects to scan.
    growth_sections = [] if options.only else scaling(options.quick)
    steady, first = compare(workloads, ["eager", "jit", *peers], 0.1 if options.quick else 3.0)

    options.output.mkdir(parents=True, exist_ok=True)
    has_chart = bool(peers) and importlib.util.find_spec("matplotlib") is not None
    if has_chart:
        report.draw(steady, options.output / CHART)
    elif peers:
        notes.append("matplotlib is not installed, so there is no chart.")
    sections = [
        f"Measured on one thread: {report.machine(['numpy', *map(PEERS.__getitem__, peers)])}.",
        *notes,
        "### One call of `value_and_grad`",
        *[f"![Speed-ups on each workload]({CHART})"] * has_chart,
        report.ratios_table(steady),
        report.times_table(steady),
        "### The first call, which compiles",
        report.times_table(first),
        *[report.ratios_table(first)] * ("jax.jit" in peers),
        *growth_sections,
    ]
    results = "\n\n".join(sections)
    (options.output / "results.md").write_text(results + "\n", encoding="utf-8")
    print(f"{results}\n\nWritten to {options.output}.")
    if options.write_docs:
        if has_chart:
            report.draw(steady, ROOT / "docs/images" / CHART)
        report.fill_in(ROOT / "docs/performance.md", results.replace(CHART, f"images/{CHART}"))
        report.fill_in(ROOT / "README.md", report.summary_table(steady, first))


if __name__ == "__main__":
    main()
