"""Every tutorial runs to its end unsolved, and each check fails until it gets its solution."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

COURSE = Path(__file__).parents[2] / "tutorials"
NAMES = sorted(path.name for path in COURSE.glob("[0-9][0-9]_*.py"))


def files(folder):
    return {path for path in folder.rglob("*") if "__pycache__" not in path.parts}


@pytest.fixture
def course(tmp_path):
    """A copy of the tutorials, in which a run may leave nothing behind."""
    pytest.importorskip("matplotlib", reason="matplotlib is not installed")
    copy = shutil.copytree(COURSE, tmp_path / "tutorials")
    before = files(copy)
    yield copy
    assert files(copy) == before


def test_the_readme_lists_every_tutorial_and_its_links_lead_somewhere():
    links = re.findall(r"\]\((.+?)\)", (COURSE / "README.md").read_text(encoding="utf-8"))
    assert [link for link in links if link.endswith(".py")] == NAMES
    assert len(NAMES) >= 11
    assert all((COURSE / link).exists() for link in links)


@pytest.mark.parametrize("name", NAMES)
def test_as_a_script_with_and_without_solutions(name, course, tmp_path):
    runner = Path(__file__).with_name("run_tutorial.py")
    run = subprocess.run(
        [
            sys.executable,
            "-W",
            "error::RuntimeWarning",
            "-W",
            "error::UserWarning",
            runner,
            name,
            "..",
        ],
        cwd=course,
        env=os.environ | {"PYTHONUTF8": "1"},
        capture_output=True,
        encoding="utf-8",
        timeout=600,
    )
    assert run.returncode == 0, run.stderr
    report = json.loads((tmp_path / "report.json").read_text())
    assert report["pictures"] >= 1
    assert len(report["checks"]) >= 2
    assert list(report["unsolved"]) == report["checks"]
    assert set(report["unsolved"].values()) <= {"NotImplementedError", "AssertionError"}, run.stdout
    assert report["solved"] == {}, run.stdout


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.filterwarnings("ignore::DeprecationWarning")  # Jupyter's own
def test_as_a_notebook(name, course, tmp_path, monkeypatch):
    jupytext, nbclient, _ = (
        pytest.importorskip(module, reason=f"{module} is not installed")
        for module in ("jupytext", "nbclient", "ipykernel")
    )
    monkeypatch.delenv("MPLBACKEND", raising=False)
    for variable in ("IPYTHONDIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR"):
        monkeypatch.setenv(variable, str(tmp_path / "jupyter"))
    notebook = jupytext.read(course / name)
    nbclient.NotebookClient(notebook, kernel_name="python3", timeout=600).execute(cwd=course)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert notebook.cells[0].cell_type == "markdown"
    assert any("image/png" in output.get("data", {}) for output in outputs)
    assert not [output.text for output in outputs if output.get("name") == "stderr"]
    tables = sum("mg-explain" in output.get("data", {}).get("text/html", "") for output in outputs)
    assert tables == len(re.findall(r"(?m)^ *show\(", (course / name).read_text(encoding="utf-8")))
