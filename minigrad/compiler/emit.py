"""Write a program as Python.

Only names that are made up here, numbers and NumPy's own names go into the text. Every other
constant, a user's strings and functions included, is passed to it as a global.
"""

import itertools
import keyword
import math
import operator
import re
from typing import Any, NamedTuple

import numpy as np

from minigrad import tree
from minigrad.compiler.program import Op, Program, Var, guard, identical, outline, variables_of
from minigrad.core.values import NUMBERS, is_array
from minigrad.errors import name_of
from minigrad.typing import Function

_INFIX: dict[Function, str] = {
    np.add: "+",
    np.subtract: "-",
    np.multiply: "*",
    np.divide: "/",
    np.matmul: "@",
    np.less: "<",
    np.less_equal: "<=",
    np.greater: ">",
    np.greater_equal: ">=",
}
_PYTHON_INFIX: dict[Function, str] = {
    operator.add: "+",
    operator.sub: "-",
    operator.mul: "*",
    operator.truediv: "/",
}


class Compiled(NamedTuple):
    """`run(*inputs)` returns the outputs, or `None` if a guard fails."""

    source: str
    run: Function


def identifier(text: str) -> str:
    return "_".join(re.findall(r"[A-Za-z0-9]+", text))[:40]


class Writer:
    def __init__(self) -> None:
        self.globals: dict[str, Any] = {
            "np": np,
            "identical": identical,
            "outline": outline,
            "variables_of": variables_of,
        }
        self._names: dict[int, str] = {}
        self._count = itertools.count()

    def define(self, var: Var, prefix: str = "v") -> str:
        name = self._names[id(var)] = f"{prefix}{next(self._count)}"
        return name

    def constant(self, value: object, prefix: str = "c") -> str:
        if id(value) not in self._names:
            name = self._names[id(value)] = f"{prefix}{len(self.globals)}"
            self.globals[name] = value
        return self._names[id(value)]

    def expression(self, x: Any) -> str:
        if type(x) is Var:
            return self._names[id(x)]
        if x is None or type(x) in (int, bool) or (type(x) is float and math.isfinite(x)):
            return repr(x)
        if x is Ellipsis:
            return "..."
        if type(x) is tuple:
            return f"({', '.join(map(self.expression, x))}{',' * (len(x) == 1)})"
        if type(x) is list:
            return f"[{', '.join(map(self.expression, x))}]"
        if tree.is_container(x):
            leaves, structure = tree.flatten(x)
            build = self.constant(tree.unflatten, "unflatten_")
            return f"{build}({self.constant(structure)}, {self.expression(leaves)})"
        return self.constant(x)

    def index(self, index: Any) -> str:
        if type(index) is tuple and index:
            return ", ".join(map(self.index, index)) + "," * (len(index) == 1)
        if type(index) is not slice:
            return self.expression(index)
        bounds = (index.start, index.stop, index.step)
        parts = ["" if bound is None else self.expression(bound) for bound in bounds]
        return ":".join(parts if parts[2] else parts[:2])

    def function(self, func: Function) -> str:
        package, *path = name_of(func).split(".")
        found: object = np
        for step in path:
            found = getattr(found, step, None)
        if package == "numpy" and found == func:
            return ".".join(["np", *path])
        return self.constant(func, f"f_{identifier(name_of(func))}_")

    def call(self, op: Op) -> str:
        has_numpy_operand = any(var.kind not in NUMBERS for var in op.inputs())
        symbol = (_INFIX if has_numpy_operand else _PYTHON_INFIX).get(op.func)
        if symbol and not op.kwargs:
            return f" {symbol} ".join(map(self.expression, op.args))
        if op.func is operator.getitem:
            return f"{self.expression(op.args[0])}[{self.index(op.args[1])}]"
        arguments = [self.expression(arg) for arg in op.args]
        for name, value in op.kwargs.items():
            if name.isascii() and name.isidentifier() and not keyword.iskeyword(name):
                arguments.append(f"{name}={self.expression(value)}")
            else:
                arguments.append(f"**{{{self.constant(name)}: {self.expression(value)}}}")
        return f"{self.function(op.func)}({', '.join(arguments)})"

    def statements(self, op: Op) -> list[str]:
        if op.func is guard:
            value, convert, expected = op.args
            if convert is bool:
                return [f"if {'not ' * expected}{self.expression(value)}: return None"]
            converted = f"{self.function(convert)}({self.expression(value)})"
            return [f"if not identical({converted}, {self.expression(expected)}): return None"]
        call, names = self.call(op), [self.define(var) for var in op.outputs]
        result = names[0] if op.structure is None else "result"
        lines = [f"{result} = {call}"]
        if op.expected is not None:
            lines.append(f"if outline({result}) != {self.constant(op.expected)}: return None")
        if op.structure is not None and names:
            lines.append(f"{', '.join(names)}, = variables_of(result)")
        return lines


def emit(program: Program) -> Compiled:
    writer = Writer()
    parameters = [writer.define(var, "x") for var in program.inputs]
    lines = [line for op in program.ops for line in writer.statements(op)]
    # A result must share memory with no argument, constant or other result.
    results = [
        writer.expression(y) + ".copy()" * (is_array(y) or (type(y) is Var and _is_array_var(y)))
        for y in program.outputs
    ]
    name = f"compiled_{identifier(program.name)}"
    lines.append(f"return [{', '.join(results)}]")
    source = f"def {name}({', '.join(parameters)}):\n" + "".join(f"    {line}\n" for line in lines)
    exec(compile(source, f"<jit of {name}>", "exec"), writer.globals)
    return Compiled(source, writer.globals[name])


def _is_array_var(var: Var) -> bool:
    return hasattr(var.kind, "__array_function__")
