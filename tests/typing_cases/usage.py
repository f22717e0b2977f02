"""Read by mypy and pyright, not run. A line that ends in `# rejected` must be a type error."""

from dataclasses import dataclass
from typing import Any, assert_type

import numpy as np
from numpy.typing import NDArray

import minigrad as mg
from minigrad.typing import Array, Pullback, Tangents

Vector = NDArray[np.float64]
x: Vector = np.ones(3)


@dataclass
class Params:
    weights: Vector


def loss(params: Params, data: Vector, *, rate: float = 1.0) -> float:
    return rate * float(params.weights @ data)


def with_aux(w: Vector, n: int) -> tuple[float, dict[str, int]]:
    return float(w.sum()), {"n": n}


def scaled(w: Vector, s: float) -> Vector:
    return w * s


def square(t: float) -> float:
    return t * t


p = Params(x)

assert_type(mg.grad(loss)(p, x), Params)
assert_type(mg.grad(loss)(params=p, data=x, rate=2.0), Params)
assert_type(mg.grad(loss, disconnected="raise")(p, x), Params)
assert_type(mg.grad(loss, disconnected="symbolic")(p, x), Params | mg.Zero)
assert_type(mg.grad(loss, (0, 1))(p, x), Any)
assert_type(mg.grad(mg.grad(square))(t=1.0), float)
assert_type(mg.grad(with_aux, has_aux=True)(x, 1), tuple[Vector, dict[str, int]])
assert_type(mg.value_and_grad(loss)(p, x), tuple[float, Params])
assert_type(
    mg.value_and_grad(with_aux, has_aux=True)(x, 1), tuple[tuple[float, dict[str, int]], Vector]
)
assert_type(mg.jit(mg.value_and_grad(loss))(p, data=x), tuple[float, Params])
assert_type(mg.grad(mg.jit(loss))(p, x), Params)
assert_type(mg.jit(loss).source(p, x), str)
assert_type(mg.jvp(scaled, (x, 2.0), (x, mg.Zero())), tuple[Vector, Vector])
assert_type(
    mg.jvp(with_aux, (x, 1), (x, mg.Zero()), has_aux=True), tuple[float, float, dict[str, int]]
)
y, pullback = mg.vjp(scaled, x, 2.0)
assert_type(y, Vector)
assert_type(pullback(x), tuple[Vector, float])
assert_type(pullback(mg.Zero()), tuple[Vector, float])
assert_type(mg.vjp(with_aux, x, 1, has_aux=True, allow_int=True)[2], dict[str, int])
assert_type(mg.hvp(square, 1.0, 1.0), float)
assert_type(mg.hvp(loss)(p, p, x), Params)
assert_type(mg.primitive(scaled)(w=x, s=1.0), Vector)
assert_type(mg.non_differentiable(scaled)(x, 1.0), Vector)
assert_type(mg.checkpoint(scaled)(x, s=1.0), Vector)
assert_type(mg.subgraph(scaled)(x, s=1.0), Vector)
assert_type(mg.stop_gradient(p), Params)
assert_type(mg.ignore(lambda: p), Params)
assert_type(mg.hook(np.negative, x), Vector)
assert_type(mg.tag("hidden", x), Vector)


class Model:
    @mg.primitive
    def layer(self, w: Vector) -> float:
        return 1.0

    @mg.jit
    def compiled(self, w: Vector) -> float:
        return 1.0


assert_type(Model().layer(x), float)
assert_type(Model().compiled(x), float)
assert_type(mg.grad(Model().layer)(x), Vector)
assert_type(mg.grad(mg.checkpoint(loss))(p, x), Params)

Model().layer("w")  # rejected
mg.grad(loss)(x, x)  # rejected
mg.grad(loss)(p)  # rejected
mg.grad(loss)(p, x, rat=2.0)  # rejected
mg.grad(loss, 1)(p, "data")  # rejected
mg.grad(loss, disconnected="zero")  # rejected
mg.grad(loss, has_auxiliary=True)  # rejected
mg.value_and_grad(loss)(p)  # rejected
mg.jacobian(scaled, mode="fwd")  # rejected
mg.jacobian(scaled)(x)  # rejected
mg.hessian(loss)(x, x)  # rejected
mg.jit(loss)(p, x, rate="fast")  # rejected
mg.jit(loss).source(p)  # rejected
mg.jvp(scaled, (x,), (x,))  # rejected
mg.vjp(scaled, x, "two")  # rejected
pullback("dy")  # rejected
mg.primitive(scaled)(x)  # rejected
mg.checkpoint(scaled)(x)  # rejected

rules = mg.RuleSet()


@rules.rrule(np.sin)
def sin_rrule(x: Array) -> tuple[Array, Pullback]:
    return np.sin(x), lambda dy: (dy * np.cos(x),)


@rules.frule(np.sin)
def sin_frule(tangents: Tangents, x: Vector) -> tuple[Vector, Vector] | None:
    return np.sin(x), tangents[0] * np.cos(x)


assert_type(sin_frule((x,), x), tuple[Vector, Vector] | None)


def no_pullback(x: Vector) -> Vector:
    return x


def value_for_pullback(x: Vector) -> tuple[Vector, Vector]:
    return x, x


rules.rrule(np.sin)(no_pullback)  # rejected
rules.rrule(np.sin)(value_for_pullback)  # rejected
rules.frule(np.sin)(no_pullback)  # rejected
