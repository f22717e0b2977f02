"""Installed plugins and `python -m minigrad`. Discovery happens once a process, so most of these
start a Python that sees made-up distributions."""

import os
import subprocess
import sys
import textwrap
import tomllib
import venv
from importlib.metadata import distribution
from pathlib import Path

import numpy as np
import pytest

import minigrad as mg
from minigrad.__main__ import main

ROOT = Path(__file__).resolve().parents[2]
SLOPE = "import numpy as np, minigrad as mg; print(mg.grad(np.sin)(0.0), mg.grad(np.sin)(0.0))"


def sine_with_slope(slope):
    return f"""
        import numpy as np, minigrad as mg
        rules = mg.RuleSet()
        rules.rrule(np.sin)(lambda x: (np.sin(x), lambda dy: ({slope} * dy,)))
    """


MISSPELLED = """
    import minigrad as mg
    class Rules:
        @mg.hookimpl
        def rrules(self, func): ...
    rules = Rules()
"""


def run(python, *args, cwd, **variables):
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(("MINIGRAD", "PYTHON"))}
    done = subprocess.run(
        [python, *args], cwd=cwd, env=inherited | variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done


class Site:
    """A directory of installed distributions."""

    def __init__(self, path):
        self.path = path

    def install(self, name, source, target=None):
        if source is not None:
            (self.path / f"{name}_rules.py").write_text(textwrap.dedent(source))
        info = self.path / f"dist_{name}-1.2.dist-info"
        info.mkdir()
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: dist-{name}\nVersion: 1.2\n")
        target = target or f"{name}_rules:rules"
        (info / "entry_points.txt").write_text(f"[minigrad]\n{name} = {target}\n")

    def python(self, *args, disable=""):
        path = os.pathsep.join(map(str, [self.path, ROOT, *ROOT.glob("plugins/*")]))
        variables = {"PYTHONPATH": path, "MINIGRAD_DISABLE_PLUGINS": disable}
        return run(sys.executable, "-W", "always", *args, cwd=self.path, **variables)


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("disable", "slope"),
    [("", 3.0), ("zebra", 2.0), ("dist-zebra", 2.0), ("Dist_.Zebra", 2.0), ("zebra, ant", 1.0)],
)
def test_the_last_name_wins_unless_it_is_disabled(site, disable, slope):
    site.install("zebra", sine_with_slope(3))
    site.install("ant", sine_with_slope(2))
    assert site.python("-c", SLOPE, disable=disable).stdout.split() == [str(slope)] * 2


@pytest.mark.slow
@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("import a_missing_module", "a_missing_module"),
        ("def (", "SyntaxError"),
        ("other = 1", "rules"),
        ("rules = 1", "implements no hook"),
        (MISSPELLED, "Did you mean 'rrule'"),
    ],
)
def test_a_broken_plugin_warns_once_and_the_rest_work(site, source, reason):
    site.install("broken", source)
    site.install("good", sine_with_slope(2))
    done = site.python("-c", SLOPE)
    assert done.stdout.split() == ["2.0", "2.0"]
    assert done.stderr.count("PluginWarning") == 1
    assert "'broken'" in done.stderr and reason in done.stderr


@pytest.mark.slow
def test_a_disabled_plugin_is_not_imported_and_nor_is_any_by_import_minigrad(site):
    site.install("noisy", "print('imported')")
    assert site.python("-c", SLOPE, disable="noisy").stdout.split() == ["1.0", "1.0"]
    assert site.python("-c", "import minigrad").stdout == ""


DIFFERENTIATES = """
    import numpy as np, minigrad as mg
    slope = 3 * mg.grad(np.exp)(0.0)
    rules = mg.RuleSet()
    rules.rrule(np.sin)(lambda x: (np.sin(x), lambda dy: (slope * dy,)))
    assert mg.grad(np.sin)(0.0) == 3
"""


@pytest.mark.slow
@pytest.mark.parametrize("first", ["", "import eager_rules; ", "import dependent_rules; "])
def test_a_plugin_that_differentiates_while_it_is_imported(site, first):
    site.install("eager", DIFFERENTIATES)
    site.install("dependent", "from eager_rules import mg, slope\nrules = mg.RuleSet()")
    done = site.python("-c", first + SLOPE + "; from minigrad.__main__ import main; main([])")
    assert (done.stdout.split()[:2], done.stderr) == (["3.0", "3.0"], "")
    assert "failed" not in done.stdout


def test_a_misspelled_hook_is_refused_when_it_registers():
    namespace = {}
    exec(textwrap.dedent(MISSPELLED), namespace)
    with pytest.raises(mg.PluginError, match="unknown hook, 'rrules'"):
        mg.register(namespace["rules"])
    assert mg.grad(np.sin)(0.0) == 1


@pytest.mark.slow
def test_a_first_gradient_imports_neither_scipy_nor_cupy(site):
    names = []
    for project in ROOT.glob("plugins/*/pyproject.toml"):
        entries = tomllib.loads(project.read_text())["project"]["entry-points"]["minigrad"]
        for name, target in entries.items():
            names.append(f"copy_of_{name}")
            site.install(names[-1], None, target)
    (site.path / "cupy.py").write_text("")  # so that an attempt would succeed, and show
    probe = "; import sys; print(*{'scipy', 'cupy', 'minigrad_example'} & set(sys.modules))"
    done = site.python("-c", SLOPE + probe)
    assert (done.stdout.split(), done.stderr) == (["1.0", "1.0", "minigrad_example"], "")
    assert "copy_of_scipy" in names


@pytest.mark.slow
def test_the_command_lists_plugins_and_what_they_override(site):
    site.install("ant", sine_with_slope(2))
    site.install("broken", "1 / 0")
    site.install("off", sine_with_slope(3))
    listing = site.python("-m", "minigrad", disable="off").stdout
    assert f"minigrad {mg.__version__}" in listing
    assert "ant  dist-ant 1.2  (ant_rules:rules)\n" in listing
    assert "(broken_rules:rules)  failed to load" in listing
    assert "(off_rules:rules)  disabled" in listing
    assert site.python("-m", "minigrad", "numpy.sin", disable="off").stdout.splitlines() == [
        "numpy.sin",
        "  forward  frule from minigrad.rules.elementwise",
        "  reverse  rrule from ant",
        "             overrides rrule from minigrad.rules.elementwise",
        "  vmap     elementwise",
    ]


@pytest.mark.parametrize(
    ("name", "answer"),
    [
        ("np.spacing", "reverse  no rule"),
        ("numpy.argmax", "declared non-differentiable"),
        ("numpy.add.reduce", "from minigrad.rules."),
        ("numpy.zeros_like", "needs no rule"),
        ("math.sin", "cannot have rules"),
    ],
)
def test_the_command_describes_a_function(name, answer, capsys):
    main([name])
    assert answer in capsys.readouterr().out


@pytest.mark.parametrize("name", ["numpy.sine", "sin", "numpy.pi", "", "1 + 1"])
def test_the_command_refuses_what_is_no_function(name, capsys):
    with pytest.raises(SystemExit, match="2"):
        main([name])
    assert "such as numpy.sin" in capsys.readouterr().err


@pytest.mark.slow
def test_the_example_plugin_works_in_a_clean_environment_without_an_import(tmp_path):
    pytest.importorskip("hatchling")
    venv.create(tmp_path / "env")
    python = tmp_path / "env" / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    where = "import sysconfig; print(sysconfig.get_path('purelib'))"
    packages = Path(run(python, "-c", where, cwd=tmp_path).stdout.strip())
    for name in ("numpy", "pluggy"):  # linked rather than fetched, so that no index is needed
        installed = distribution(name)
        for top in {file.parts[0] for file in installed.files} - {".."}:
            (packages / top).symlink_to(installed.locate_file(top))

    def install(project):
        wheels = tmp_path / "wheels" / project.name
        run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", wheels, cwd=project)
        pip = ["-m", "pip", "--python", python, "install", "--no-index", *wheels.glob("*.whl")]
        run(sys.executable, *pip, cwd=tmp_path)

    script = """
import numpy as np, minigrad as mg
try:
    print(*mg.grad(lambda p: np.polydiv(p, [1.0, -2.0])[1][0])(np.ones(3)).round(9))
except mg.MissingRuleError:
    print("no rule")
"""
    install(ROOT)
    assert run(python, "-c", script, cwd=tmp_path).stdout.strip() == "no rule"
    install(ROOT / "plugins" / "minigrad-example")
    assert run(python, "-c", script, cwd=tmp_path).stdout.split() == ["4.0", "2.0", "1.0"]
    assert "minigrad-example 0.1.0" in run(python, "-m", "minigrad", cwd=tmp_path).stdout
    assert (packages / "minigrad_example" / "py.typed").exists()
