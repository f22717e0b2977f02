"""`run.py --device cuda`: `value_and_grad` on a GPU, timed by CUDA events beside eager PyTorch."""

import statistics
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np
import report
from workloads import WORKLOADS

import minigrad as mg

Call = Callable[[], Any]
ON_ARRAYS = [name for name in WORKLOADS if name != "oscillator"]  # that one has only numbers
INSTALL = 'pip install ".[benchmarks]" "./plugins/minigrad-cupy[cuda12]"'
# The workload, what jit is compared with, and how many times as fast it should be.
TARGETS = [("rosenbrock_1m", "eager", 3), ("rosenbrock_1m", "torch", 1), ("mlp", "torch", 1)]


def seconds_per_call(call: Call, cupy: ModuleType, calls: int = 20, rounds: int = 7) -> float:
    """The median of several rounds. Both libraries work on the default stream, as the events do."""
    start, end = cupy.cuda.Event(), cupy.cuda.Event()
    times = []
    for _ in range(1 + rounds):
        start.record()
        for _ in range(calls):
            call()
        end.record()
        end.synchronize()
        times.append(cupy.cuda.get_elapsed_time(start, end) / 1e3 / calls)
    return float(statistics.median(times[1:]))  # the first round compiles


def leaves(x: Any) -> list[Any]:
    return x if isinstance(x, list) else [x]


def our_calls(name: str, cupy: ModuleType) -> dict[str, Call]:
    f, x = WORKLOADS[name](np, cupy.asarray)
    eager, compiled = mg.value_and_grad(f), mg.jit(mg.value_and_grad(f), pure=True)
    compiled(x)  # records, so that the calls which are checked and timed run the kernels
    return {"eager": lambda: eager(x), "jit": lambda: compiled(x)}


def torch_call(name: str, torch: ModuleType, device: str = "cuda") -> Call:
    f, x = WORKLOADS[name](torch, lambda a: torch.as_tensor(a, device=device))
    inputs = [leaf.requires_grad_() for leaf in leaves(x)]

    def call() -> tuple[Any, list[Any]]:
        y = f(x)
        return y, list(torch.autograd.grad(y, inputs))

    return call


def check(name: str, library: str, call: Call) -> None:
    """A time counts only if the gradient is the one that the CPU gives."""
    f, x = WORKLOADS[name](np, np.asarray)
    for got, want in zip(leaves(call()[1]), leaves(mg.grad(f)(x)), strict=True):
        found = got.cpu().numpy() if library == "torch" else got.get()
        tolerance = np.finfo(want.dtype).eps ** 0.4 * np.max(np.abs(want))
        np.testing.assert_allclose(found, want, 0, tolerance, err_msg=f"{library} on {name}")


def measure(cupy: ModuleType, torch: ModuleType | None) -> dict[str, dict[str, float]]:
    times = {}
    for name in ON_ARRAYS:
        print(f"Timing {name} ...", file=sys.stderr)
        calls = our_calls(name, cupy) | ({"torch": torch_call(name, torch)} if torch else {})
        for library, call in calls.items():
            check(name, library, call)
        times[name] = {library: seconds_per_call(call, cupy) for library, call in calls.items()}
    return times


def targets_table(times: dict[str, dict[str, float]]) -> str:
    rows = []
    for name, other, target in TARGETS:
        if other in times[name]:
            ratio = times[name][other] / times[name]["jit"]
            verdict = "met" if ratio >= target else "missed"
            rows.append([f"{name}, against {other}", report.number(ratio), f"{target}: {verdict}"])
    return report.table(["jit on", "speed-up", "target"], rows)


def torch_with_cuda() -> ModuleType | None:
    try:
        import torch
    except ImportError:
        return None
    return torch if torch.cuda.is_available() else None


def main() -> None:
    try:
        from minigrad_cupy import DeviceError, require_gpu

        cupy = require_gpu()
    except ImportError:
        sys.exit(f"The GPU benchmark needs: {INSTALL}")
    except DeviceError as error:
        sys.exit(f"The GPU benchmark cannot run: {error}")
    torch = torch_with_cuda()
    times = measure(cupy, torch)
    gpu = cupy.cuda.runtime.getDeviceProperties(cupy.cuda.Device().id)["name"].decode()
    peer = f"PyTorch {torch.__version__}" if torch else "no PyTorch that can use CUDA"
    print(f"One call of value_and_grad on {gpu}, with CuPy {cupy.__version__} and {peer}.")
    print(report.times_table(times), targets_table(times), sep="\n\n")
