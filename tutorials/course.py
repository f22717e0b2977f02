"""The two helpers that the tutorials share: `check` for exercises, and `show` for output."""

import sys

import matplotlib.pyplot as plt

checks = {}  # each exercise's check, by name
failures = {}  # the error of each check that failed when it last ran

plt.rcParams.update(
    {
        "figure.figsize": (7, 3.8),
        "figure.constrained_layout.use": True,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "legend.frameon": False,
    }
)


def check(test):
    """Run an exercise's check now. A failure is reported, and the tutorial goes on."""
    name = test.__name__
    checks[name] = test
    failures.pop(name, None)
    try:
        test()
    except Exception as error:
        failures[name] = error
        lines = [line for line in str(error).splitlines() if line.strip()]
        print(f"FAIL  {name}: {type(error).__name__}", *lines[:8], sep="\n      ")
    else:
        print(f"PASS  {name}")
    return test


def show(thing):
    """Render it in a notebook, and print it in a terminal."""
    if "ipykernel" in sys.modules:
        sys.modules["IPython.display"].display(thing)
    else:
        print(thing)
