"""Set up a virtual environment in this checkout, and run something in it.

python run.py digits [options]    train a network on scikit-learn's digits
python run.py test [options]      run the tests
python run.py notebooks           open the tutorials in JupyterLab
python run.py benchmark           time minigrad beside autograd, PyTorch and JAX
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
PLUGINS = [
    f"./plugins/{path.parent.name}" for path in sorted(ROOT.glob("plugins/*/pyproject.toml"))
]

# For each task: what it needs installed, and the arguments to Python.
TASKS = {
    "digits": ([".[examples]"], ["examples/digits.py"]),
    "notebooks": ([".[notebooks]"], ["-m", "jupyterlab", "--notebook-dir=tutorials"]),
    "benchmark": ([".[benchmarks]"], ["benchmarks/run.py"]),
    "test": ([".[test]", *PLUGINS], ["-m", "pytest", "-n", "auto", "-m", "not slow"]),
}


def environment(requirements: list[str]) -> Path:
    """The Python of an environment that has these, installed again if a project file changed."""
    home = ROOT / ".venv"
    python = home / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    if not python.exists():
        venv.create(home, with_pip=True)
    projects = [ROOT / "pyproject.toml", *sorted(ROOT.glob("plugins/*/pyproject.toml"))]
    wanted = "".join(path.read_text(encoding="utf-8") for path in projects)
    stamp = home / ("installed-" + "".join(filter(str.isalnum, "".join(requirements))))
    if not stamp.exists() or stamp.read_text(encoding="utf-8") != wanted:
        print(f"Installing {' '.join(requirements)} into {home.name} ...", flush=True)
        editable = [word for requirement in requirements for word in ("-e", requirement)]
        subprocess.run([python, "-m", "pip", "install", "--quiet", *editable], cwd=ROOT, check=True)
        stamp.write_text(wanted, encoding="utf-8")
    return python


def main(task: str = "", *options: str) -> int:
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("minigrad needs Python 3.11 or later.")
    if task not in TASKS:
        sys.exit(__doc__)
    requirements, command = TASKS[task]
    try:
        python = environment(requirements)
    except subprocess.CalledProcessError:
        sys.exit("The set-up failed: see pip's message above. Delete .venv to start afresh.")
    # With this, a double click opens a tutorial as a notebook.
    variables = {**os.environ, "JUPYTER_CONFIG_PATH": str(ROOT / "tutorials" / ".jupyter")}
    try:
        return subprocess.call([python, *command, *options], cwd=ROOT, env=variables)
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
