"""Write a group of elementwise operations as the body of a CUDA kernel.

Each expression gives what NumPy gives, at NaN, at infinities and at ties too. What has no
expression here (complex numbers, for one) is declined, and runs as CuPy's own operation.
"""

import math
import sys
from typing import Any, NamedTuple

import numpy as np

from minigrad.backends import Group, Step

C_TYPES = {
    "bool": "bool",
    "int8": "signed char",
    "int16": "short",
    "int32": "int",
    "int64": "long long",
    "uint8": "unsigned char",
    "uint16": "unsigned short",
    "uint32": "unsigned int",
    "uint64": "unsigned long long",
    "float16": "float16",
    "float32": "float",
    "float64": "double",
}

# In these, {a} and {b} are the operands, and {T} is the type to compute in.
_ANY_KIND = {
    "equal": "{a} == {b}",
    "not_equal": "{a} != {b}",
    "less": "{a} < {b}",
    "less_equal": "{a} <= {b}",
    "greater": "{a} > {b}",
    "greater_equal": "{a} >= {b}",
    "logical_and": "{a} != 0 && {b} != 0",
    "logical_or": "{a} != 0 || {b} != 0",
    "logical_xor": "({a} != 0) != ({b} != 0)",
    "logical_not": "{a} == 0",
    "maximum": "{a} > {b} || {a} != {a} ? {a} : {b}",
    "minimum": "{a} < {b} || {a} != {a} ? {a} : {b}",
    "fmax": "{a} > {b} || {b} != {b} ? {a} : {b}",
    "fmin": "{a} < {b} || {b} != {b} ? {a} : {b}",
    "isnan": "{a} != {a}",
    "positive": "{a}",
    "conjugate": "{a}",
}
_BITS = {"bitwise_and": "{a} & {b}", "bitwise_or": "{a} | {b}", "bitwise_xor": "{a} ^ {b}"}
_BOOLEAN = {**_BITS, "add": "{a} || {b}", "multiply": "{a} && {b}", "invert": "!{a}"}
_INTEGER = {  # unsigned arithmetic wraps around as NumPy's does; signed overflow is undefined
    **_BITS,
    "add": "(unsigned long long){a} + {b}",
    "subtract": "(unsigned long long){a} - {b}",
    "multiply": "(unsigned long long){a} * {b}",
    "square": "(unsigned long long){a} * {a}",
    "negative": "0ULL - {a}",
    "absolute": "{a} > 0 ? {a} : 0ULL - {a}",
    "sign": "({a} > 0) - ({a} < 1 && {a} != 0)",
    "invert": "~{a}",
}
_AS_IN_C = "sqrt cbrt exp exp2 expm1 log log2 log10 log1p sin cos tan sinh cosh tanh"
_LOGADDEXP = (  # the first case keeps two infinities from making a NaN
    "{a} == {b} ? {a} + ({T})%s : ({a} > {b} ? {a} : {b}) + log1p(%s(-fabs({a} - {b})))%s"
)
_FLOAT = {
    **{name: name + "({a})" for name in f"{_AS_IN_C} floor ceil trunc rint fabs".split()},
    **{f"arc{name}": "a" + name + "({a})" for name in "sin cos tan sinh cosh tanh".split()},
    **{name: name + "({a}, {b})" for name in ("hypot", "copysign", "fmod")},
    "add": "{a} + {b}",
    "subtract": "{a} - {b}",
    "multiply": "{a} * {b}",
    "divide": "{a} / {b}",
    "negative": "-{a}",
    "square": "{a} * {a}",
    "reciprocal": "1 / {a}",
    "absolute": "fabs({a})",
    "power": "pow({a}, {b})",
    "float_power": "pow({a}, {b})",
    "arctan2": "atan2({a}, {b})",
    "sign": "{a} != {a} ? {a} : ({T})(({a} > 0) - ({a} < 0))",
    "heaviside": "{a} != {a} ? {a} : {a} == 0 ? {b} : ({T})({a} > 0)",
    "remainder": "fmod({a}, {b}) == 0 ? copysign(({T})0, {b}) : "
    "fmod({a}, {b}) + ((fmod({a}, {b}) < 0) != ({b} < 0) ? {b} : 0)",
    "isinf": "isinf({a})",
    "isfinite": "isfinite({a})",
    "signbit": "signbit({a})",
    "logaddexp": _LOGADDEXP % (math.log(2), "exp", ""),
    "logaddexp2": _LOGADDEXP % (1, "exp2", f" * ({{T}}){1 / math.log(2)}"),
    **dict.fromkeys(("deg2rad", "radians"), f"{{a}} * ({{T}}){math.pi / 180}"),
    **dict.fromkeys(("rad2deg", "degrees"), f"{{a}} * ({{T}}){180 / math.pi}"),
}
EXPRESSIONS = {
    "b": _ANY_KIND | _BOOLEAN,
    "i": _ANY_KIND | _INTEGER,
    "u": _ANY_KIND | _INTEGER,
    "f": _ANY_KIND | _FLOAT,
}
SPECIAL = {"erf": "erf({a})", "erfc": "erfc({a})", "expit": "1 / (1 + exp(-{a}))"}


class Source(NamedTuple):
    """The first three arguments of `cupy.ElementwiseKernel`."""

    inputs: str
    outputs: str
    body: str

    def __str__(self) -> str:
        lines = "".join(f"    {line}\n" for line in self.body.splitlines())
        return f"CUDA kernel ({self.inputs}) -> ({self.outputs}) {{\n{lines}}}"


def source_of(group: Group) -> Source | None:
    dtypes = [x.dtype for x in group.inputs] + [step.dtype for step in group.steps]
    needed = dtypes + [dtype for step in group.steps for dtype in step.operand_dtypes]
    if not all(dtype.name in C_TYPES for dtype in needed):
        return None
    count = len(group.inputs)
    names = [f"x{n}" for n in range(count)] + [f"v{n}" for n in range(len(group.steps))]
    lines = []
    for name, step in zip(names[count:], group.steps, strict=True):
        if (template := _template(step)) is None:
            return None
        operands = [
            _operand(names[x], dtypes[x], dtype) if isinstance(x, int) else _literal(x)
            for x, dtype in zip(step.operands, step.operand_dtypes, strict=True)
        ]
        fields = dict(zip("abc", operands, strict=False), T=_computed_in(step.operand_dtypes[-1]))
        lines.append(f"const {C_TYPES[step.dtype.name]} {name}({template.format(**fields)});")
    lines += [f"y{n} = {names[value]};" for n, value in enumerate(group.outputs)]
    return Source(
        ", ".join(f"{dtype.name} x{n}" for n, dtype in enumerate(dtypes[:count])),
        ", ".join(f"{dtypes[value].name} y{n}" for n, value in enumerate(group.outputs)),
        "\n".join(lines),
    )


def _template(step: Step) -> str | None:
    func, name, (first, *others) = step.func, step.func.__name__, step.operand_dtypes
    if func is np.where:
        return "{a} ? {b} : {c}"
    if func is np.astype:
        return "{a}"
    if any(dtype != first for dtype in others):
        return None
    if getattr(np, name, None) is func:
        return EXPRESSIONS[first.kind].get(name)
    is_special = getattr(sys.modules.get("scipy.special"), name, None) is func
    return SPECIAL.get(name) if is_special and first.kind == "f" else None


def _computed_in(dtype: np.dtype[Any]) -> str:
    """As in NumPy, float16 is only stored: each step computes in float32, and rounds."""
    return "float" if dtype == np.float16 else C_TYPES[dtype.name]


def _operand(name: str, dtype: np.dtype[Any], wanted: np.dtype[Any]) -> str:
    text = f"(float){name}" if dtype == np.float16 else name
    if dtype == wanted:
        return text
    if wanted == np.float16:
        return f"(float)float16({text if dtype.kind == 'f' else '(double)' + text})"
    return f"({C_TYPES[wanted.name]}){text}"


def _literal(x: np.generic) -> str:
    number, kind = x.item(), _computed_in(x.dtype)
    if isinstance(number, bool):
        return str(number).lower()
    if isinstance(number, int):
        return f"({kind}){number % 2**64}ULL" if number < 0 or number >> 31 else f"({kind}){number}"
    assert isinstance(number, float)
    if not math.isfinite(number):  # NVRTC has no INFINITY or NAN
        return f"({kind})__uint_as_float({np.float32(number).view(np.uint32):#x}U)"
    text = repr(number) if kind == "double" else f"{np.float32(number)!s}f"
    return f"({text})" if text.startswith("-") else text
