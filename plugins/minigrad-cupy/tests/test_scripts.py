"""The digits example and the benchmark with `--device cuda`, as far as they go with no GPU."""

import runpy
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import minigrad_cupy
import numpy as np
import pytest

ROOT = Path(__file__).parents[3]
pytestmark = pytest.mark.slow


def library(device):
    """As much of CuPy as the scripts use. Events need a GPU, so each round here takes 40 ms."""
    event = SimpleNamespace(record=lambda: None, synchronize=lambda: None)
    return SimpleNamespace(
        asarray=lambda *args: device.put(np.asarray(*args)),
        zeros=lambda *args: device.put(np.zeros(*args)),
        cuda=SimpleNamespace(Event=lambda: event, get_elapsed_time=lambda start, end: 40.0),
    )


def test_digits_learns(device, monkeypatch, capsys):
    pytest.importorskip("sklearn"), pytest.importorskip("tqdm")
    monkeypatch.setattr(minigrad_cupy, "require_gpu", lambda: library(device))
    monkeypatch.setattr(sys, "argv", ["digits.py", "--device", "cuda", "--epochs", "4"])
    runpy.run_path(str(ROOT / "examples/digits.py"), run_name="__main__")
    assert float(capsys.readouterr().out.split("%")[0].split()[-1]) > 85


def test_the_benchmark_checks_and_reports(device, monkeypatch):
    torch = pytest.importorskip("torch")
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    import cuda_benchmark as benchmark

    calls = benchmark.our_calls("mlp", library(device))
    calls["torch"] = benchmark.torch_call("mlp", torch, "cpu")
    for name, call in calls.items():
        benchmark.check("mlp", name, call)
    with pytest.raises(AssertionError, match="jit on mlp"):
        benchmark.check("mlp", "jit", lambda: (0, [2 * g for g in calls["jit"]()[1]]))
    assert benchmark.seconds_per_call(lambda: None, library(device), calls=20) == 0.002
    times = {"eager": 2.0, "jit": 1.0, "torch": 1.5}
    table = benchmark.targets_table({"rosenbrock_1m": times, "mlp": times})
    assert (table.count("missed"), table.count("met")) == (1, 2)


@pytest.mark.parametrize("script", ["examples/digits.py", "benchmarks/run.py"])
def test_with_no_gpu_a_script_says_what_to_do(script, monkeypatch):
    pytest.importorskip("sklearn"), pytest.importorskip("tqdm")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    command = [sys.executable, ROOT / script, "--device", "cuda"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 1
    assert "on the CPU instead" in result.stderr
    assert "Traceback" not in result.stderr
