# %% [markdown]
# # 2. Forward mode, from dual numbers
#
# Invent a number $\epsilon$ that is not zero, but whose square is. Then
#
# $$(a + \dot a \epsilon)(b + \dot b \epsilon) = ab + (\dot a b + a \dot b) \epsilon,$$
#
# and the product rule has appeared by itself. The same holds for any smooth function, because its
# Taylor series stops after two terms: $f(a + \dot a \epsilon) = f(a) + f'(a) \dot a \epsilon$.
#
# So let each value, the **primal** $a$, travel with its **tangent** $\dot a$: how fast it moves
# when the input moves. That is forward mode, and all of it fits in the next cell.

# %%
import math

import matplotlib.pyplot as plt
import numpy as np
from course import check, show

import minigrad as mg


class Dual:
    def __init__(self, primal, tangent):
        self.primal, self.tangent = primal, tangent

    def __add__(self, other):
        other = lift(other)
        return Dual(self.primal + other.primal, self.tangent + other.tangent)

    def __mul__(self, other):
        other = lift(other)
        tangent = self.tangent * other.primal + self.primal * other.tangent
        return Dual(self.primal * other.primal, tangent)

    def __sub__(self, other):
        return self + -1.0 * other

    def __gt__(self, other):  # a branch looks at the primal alone
        return self.primal > lift(other).primal

    __radd__, __rmul__ = __add__, __mul__


def lift(x):
    """A constant does not move."""
    return x if isinstance(x, Dual) else Dual(x, 0.0)


def sin(x):
    x = lift(x)
    return Dual(math.sin(x.primal), math.cos(x.primal) * x.tangent)


def exp(x):
    y = math.exp(lift(x).primal)
    return Dual(y, y * lift(x).tangent)


def derivative(f, x):
    return lift(f(Dual(x, 1.0))).tangent


# %% [markdown]
# The input moves at speed 1, so the tangent of the output is the derivative. No line above
# mentions the chain rule: it comes from each operation multiplying the tangent that it is given.

# %%
print(derivative(lambda x: exp(x) * sin(x), 1.0))
print(math.exp(1.0) * (math.sin(1.0) + math.cos(1.0)))

# %% [markdown]
# Loops and branches need nothing more. The tangent follows whichever operations run.


# %%
def wiggle(x):
    y = 0.0
    for k in (1, 2, 3):
        y = y + sin(k * x) * (1 / k)
    return y if y > 0 else 0.3 * y


xs = np.linspace(-3, 3, 400)
plt.plot(xs, [wiggle(x).primal for x in xs], label="primal")
for n, x in enumerate((-1.4, 0.55, 1.3, 2.8)):
    y = wiggle(Dual(x, 1.0))
    dx = 0.3 * np.array([-1, 1]) / math.hypot(1, y.tangent)
    plt.plot(x + dx, y.primal + y.tangent * dx, "C1", label=None if n else "tangent")
    plt.plot(x, y.primal, "C1o")
plt.xlabel("x")
plt.ylabel("wiggle(x)")
plt.legend()
plt.show()

# %% [markdown]
# ## One direction at a time
#
# With several inputs, their tangents make a direction $v$, and the outputs' tangents are $Jv$,
# where $J$ is the Jacobian. Hence the name `jvp`, for Jacobian-vector product. One pass gives the
# derivative of *every output* along *one direction*, so a gradient by $n$ inputs takes $n$ passes.


# %%
def g(x, y):
    return x * y + np.sin(x)


print("by x:", *mg.jvp(g, (2.0, 3.0), (1.0, 0.0)))
print("by y:", *mg.jvp(g, (2.0, 3.0), (0.0, 1.0)))

# %% [markdown]
# Each line has the value and then the tangent. Read the table from the top: each tangent comes from
# those above it. `Zero()` is minigrad's tangent for what does not move, and it costs no arithmetic.

# %%
show(mg.explain(g, 2.0, 3.0, mode="forward"))

# %% [markdown]
# ## From methods to rules
#
# minigrad differs from `Dual` in two ways. NumPy hands it calls such as `np.sin(x)`, so you need no
# `sin` of your own. And the calculus is not in the class: each function has an **frule**, which
# takes the tangents and the primals, and returns the result and its tangent. You can call one:

# %%
print(*mg.frule((1.0, 0.0), np.multiply, 2.0, 3.0))

# %% [markdown]
# You can also write one. `math.erf` is compiled code that minigrad cannot see into. `mg.primitive`
# makes it one operation, and the frule says what minigrad cannot know:
# $\operatorname{erf}'(x) = 2 e^{-x^2} / \sqrt\pi$.

# %%
erf = mg.primitive(math.erf)
rules = mg.RuleSet("tutorial")


@rules.frule(erf)
def erf_frule(tangents, x):
    (dx,) = tangents
    return erf(x), dx * 2 / np.sqrt(np.pi) * np.exp(-(x**2))


with mg.using(rules):
    print(mg.jvp(lambda x: erf(3 * x), (0.2,), (1.0,))[1])
print((math.erf(3 * 0.200001) - math.erf(3 * 0.199999)) / 0.000002)

# %% [markdown]
# ## Exercises
#
# **1.** Teach dual numbers to divide. Return a `Dual`; either argument may be a plain number.


# %%
def divide(a, b):
    raise NotImplementedError


@check
def duals_divide():
    np.testing.assert_allclose(derivative(lambda x: divide(1.0, x), 2.0), -0.25)
    np.testing.assert_allclose(derivative(lambda x: divide(x, x * x + 1), 2.0), -0.12)
    np.testing.assert_allclose(divide(Dual(6.0, 1.0), 3.0).primal, 2.0)


# %% [markdown]
# **2.** Write `gradient(f, xs)` with `Dual`, for a function `f(*xs)` of several numbers. How many
# times must it call `f`?


# %%
def gradient(f, xs):
    raise NotImplementedError


@check
def gradient_by_duals():
    found = gradient(lambda x, y, z: x * y + sin(x) * z, [2.0, 3.0, 4.0])
    np.testing.assert_allclose(found, [3 + 4 * math.cos(2), 2, math.sin(2)])


# %% [markdown]
# **3.** Write the frule of `hypot(a, b)`, which is $\sqrt{a^2 + b^2}$. Either tangent may be
# `Zero()`, but that adds and multiplies like 0, so you need no branch for it.

# %%
hypot = mg.primitive(math.hypot)


@rules.frule(hypot)
def hypot_frule(tangents, a, b):
    raise NotImplementedError


@check
def hypot_has_an_frule():
    with mg.using(rules):
        np.testing.assert_allclose(mg.jvp(hypot, (3.0, 4.0), (1.0, 2.0)), (5.0, 2.2))
        np.testing.assert_allclose(mg.jvp(hypot, (3.0, 4.0), (mg.Zero(), 1.0)), (5.0, 0.8))
