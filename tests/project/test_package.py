"""The package as a user gets it: installed outside the checkout, and read by type checkers."""

import json
import re
import shutil
import sys

import pytest
from installed import ROOT, build_wheel, environment_with, run

pytestmark = pytest.mark.slow

PROGRAM = """
import importlib.metadata, numpy as np, minigrad as mg
step = mg.jit(mg.grad(lambda x: np.sum(x ** 3)))
step(np.ones(2))
mg.testing.check_rrule(np.sin, 0.5)
print(step(np.array([1.0, 2.0])), "site-packages" in mg.__file__)
print(sorted(d.name.lower() for d in importlib.metadata.distributions()))
"""
OUTPUT = "[ 3. 12.] True\n['minigrad-autodiff', 'numpy', 'pluggy']\n"


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    return environment_with(folder, build_wheel(folder))


def test_from_a_wheel(python, tmp_path):
    assert run(python, "-c", PROGRAM, cwd=tmp_path) == OUTPUT


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="not a git checkout")
def test_from_a_git_url(tmp_path):
    python = environment_with(tmp_path, f"git+{ROOT.as_uri()}")
    assert run(python, "-c", PROGRAM, cwd=tmp_path) == OUTPUT


def mypy_errors(python, folder):
    options = ["--strict", "--python-executable", python, "usage.py"]
    report = run(sys.executable, "-m", "mypy", *options, cwd=folder, check=False)
    return {int(line) for line in re.findall(r"^usage\.py:(\d+): error", report, re.M)}, report


def pyright_errors(python, folder):
    options = ["--outputjson", "--pythonpath", python, "usage.py"]
    report = run(sys.executable, "-m", "pyright", *options, cwd=folder, check=False)
    found = json.loads(report[report.index("{\n") :])["generalDiagnostics"]
    return {item["range"]["start"]["line"] + 1 for item in found}, report


@pytest.mark.parametrize(
    ("checker", "errors"), [("mypy", mypy_errors), ("pyright", pyright_errors)]
)
def test_a_type_checker_rejects_exactly_the_marked_lines(python, tmp_path, checker, errors):
    pytest.importorskip(checker)
    source = shutil.copy(ROOT / "tests/typing_cases/usage.py", tmp_path)
    with open(source, encoding="utf-8") as lines:
        marked = {n for n, line in enumerate(lines, 1) if line.rstrip().endswith("# rejected")}
    found, report = errors(python, tmp_path)
    assert found == marked, report


def test_the_digits_example_learns():
    pytest.importorskip("sklearn")
    report = run(sys.executable, "examples/digits.py", cwd=ROOT)
    assert float(re.search(r"held-out images: ([\d.]+)%", report)[1]) >= 95
    assert re.search(r"eager \d+ us, compiled \d+ us", report)
