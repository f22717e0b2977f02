"""Run a tutorial, then its solutions, and write what became of each check as JSON.

python run_tutorial.py TUTORIAL FOLDER    the pictures and report.json go into FOLDER
"""

import json
import sys
from pathlib import Path

import matplotlib.pyplot as plt


def main(tutorial, folder):
    pictures = []

    def save_picture():
        pictures.append(folder / f"{tutorial.stem}_{len(pictures) + 1}.png")
        plt.savefig(pictures[-1])
        plt.close()

    def run(path):
        exec(compile(path.read_text(encoding="utf-8"), path, "exec"), names)

    def failures():
        return {name: type(error).__name__ for name, error in course.failures.items()}

    plt.switch_backend("Agg")
    plt.show = save_picture
    sys.path[0] = str(tutorial.parent)
    import course

    names = {"__name__": "__main__"}
    run(tutorial)
    report = {"pictures": len(pictures), "checks": list(course.checks), "unsolved": failures()}
    run(tutorial.parent / "solutions" / tutorial.name)
    for test in list(course.checks.values()):
        course.check(test)
    (folder / "report.json").write_text(json.dumps({**report, "solved": failures()}))


if __name__ == "__main__":
    main(*(Path(argument).resolve() for argument in sys.argv[1:]))
