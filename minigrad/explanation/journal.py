"""Writing down steps: naming values, spelling calls and finding the user's line."""

import linecache
import operator
import os
from collections.abc import Callable
from functools import lru_cache
from types import CodeType
from typing import Any

from minigrad import tree
from minigrad.errors.location import current_users_frame
from minigrad.errors.names import name_of
from minigrad.explanation.steps import Line, Step
from minigrad.explanation.summary import brief, printable, summarise
from minigrad.typing import Args, Array, Function, Kwargs

_MOST_ITEMS = 4  # of a list in a call


def short_name(func: Function) -> str:
    return printable(name_of(func).removeprefix("numpy.").removeprefix("operator."), 40)


@lru_cache(maxsize=256)
def _extent(code: CodeType) -> range:
    last = max((position[1] or 0 for position in code.co_positions()), default=0)
    return range(code.co_firstlineno, max(last, code.co_firstlineno) + 1)


def line_in(code: CodeType, number: int) -> Line:
    path = code.co_filename
    name = os.path.basename(path)
    if "ipykernel_" in path or name.startswith("<ipython-input"):
        name = "cell"
    text = printable(linecache.getline(path, number).strip())
    around = range(number, number + 1) if code.co_name == "<module>" else _extent(code)
    return Line(path, number, printable(f"{name}:{number}"), text, around)


def current_line() -> Line:
    frame = current_users_frame()
    return line_in(frame.f_code, frame.f_lineno) if frame else Line()


class Journal:
    """The steps so far. `find` gives the step that made a traced value, or `None`."""

    def __init__(self, find: Callable[[Array], Step | None]) -> None:
        self.find = find
        self.steps: list[Step] = []
        self._taken: set[str] = set()
        self._count = 0

    def add(self, value: Array, name: str = "", line: Line | None = None, **facts: Any) -> Step:
        while not name or (name in self._taken and self._count):
            self._count += 1
            name = f"v{self._count}"
        self._taken.add(name)
        step = Step(len(self.steps), name, summarise(value), line or current_line(), **facts)
        self.steps.append(step)
        return step

    def describe(self, func: Function, args: Args, kwargs: Kwargs) -> dict[str, Any]:
        """The facts of a call. Take them before it runs, since it may write into its arguments."""
        name = short_name(func)
        if func is operator.getitem:
            index = args[1] if isinstance(args[1], tuple) and args[1] else (args[1],)
            call = f"{self._spell(args[0])}[{', '.join(map(self._spell, index))}]"
        else:
            options = [f"{k}={self._spell(v)}" for k, v in kwargs.items() if k != "inplace"]
            call = f"{name}({', '.join([*map(self._spell, args), *options])})"
        used = (self.find(leaf) for leaf in tree.leaves((args, kwargs)))
        operands = tuple(dict.fromkeys(step.index for step in used if step))
        return {"operation": name, "call": printable(call, 72), "operands": operands}

    def _spell(self, x: Array) -> str:
        if isinstance(x, (tuple, list)):
            items = [*map(self._spell, x[:_MOST_ITEMS]), *["..."] * (len(x) > _MOST_ITEMS)]
            if isinstance(x, list):
                return f"[{', '.join(items)}]"
            return f"({', '.join(items)}{',' * (len(x) == 1)})"
        step = self.find(x)
        return step.name if step else brief(x)
