"""Programs in the style of people who are not thinking of derivatives. Each maps x to a scalar.

`test_everyday_programs.py` runs this file as it stands, and again with `minigrad.numpy` imported.
"""

import copy
import functools

import numpy as np
from numpy import exp, sin
from numpy.lib.stride_tricks import sliding_window_view
from numpy.linalg import norm, solve

PROGRAMS = {}
DATA = np.cos(np.arange(24.0) ** 2).reshape(8, 3)
TIMES = np.linspace(0, 1, 8)


def program(size, needs_swap=False):
    return lambda f: PROGRAMS.setdefault(f.__name__, (f, size, needs_swap))


@program(4)
def tridiagonal_solve(x):
    diagonal, rhs = 3 + x, np.ones_like(x)
    for i in range(1, len(x)):
        w = x[i] / diagonal[i - 1]
        diagonal[i] -= w * x[i - 1]
        rhs[i] -= w * rhs[i - 1]
    u = np.empty_like(x)
    u[-1] = rhs[-1] / diagonal[-1]
    for i in reversed(range(len(x) - 1)):
        u[i] = (rhs[i] - x[i] * u[i + 1]) / diagonal[i]
    return u @ u


@program(9)
def elimination_with_pivoting(x):
    a = np.hstack([x.reshape(3, 3), np.ones((3, 1))])
    for k in range(3):
        p = k + np.argmax(abs(a[k:, k]))
        a[[k, p]] = a[[p, k]]
        a[k] /= a[k, k]
        for row in a[k + 1 :]:
            row -= row[k] * a[k]
    return a[:, -1].sum()


@program(9)
def gram_schmidt(x):
    q = x.reshape(3, 3).copy(order="F")
    for j, column in enumerate(q.T):
        column -= q[:, :j] @ (q[:, :j].T @ column)
        column /= norm(column)
    return q.trace() + q[0, 2]


@program(3)
def robot_arm(angles):
    def link(a):
        return np.array([[np.cos(a), -sin(a), 1], [sin(a), np.cos(a), 0], [0, 0, 1]])

    tip = functools.reduce(np.dot, map(link, angles)).dot([1, 0, 1])
    return np.sum((tip[:2] - [1.5, 0.5]) ** 2)


@program(5)
def insertion_sort(x):
    x = copy.deepcopy(x)
    for i in range(1, len(x)):
        while i and x[i - 1] > x[i]:
            x[i - 1], x[i] = x[i], x[i - 1]
            i -= 1
    return x @ np.arange(5) ** 2


@program(8)
def wave_with_swapped_buffers(u0):
    old, now, new = u0.copy(), u0.copy(), np.zeros_like(u0)
    for _ in range(5):
        np.subtract(2 * now[1:-1], old[1:-1], out=new[1:-1])
        new[1:-1] += 0.3 * np.diff(now, 2)
        new[[0, -1]] = 0
        old, now, new = now, new, old
    return np.sum(now**2)


@program(6)
def spring_network(x):
    points, force = x.reshape(3, 2), np.zeros_like(x).reshape(3, 2)
    i, j = np.triu_indices(3, 1)
    d = points[i] - points[j]
    pull = d * (1 - 1 / norm(d, axis=1, keepdims=True))
    np.add.at(force, i, pull)
    np.subtract.at(force, j, pull)
    return np.square(force).sum()


@program(8)
def leaky_activation(x):
    y = x - 0.7
    y[y < 0] *= 0.1
    np.clip(y, -0.02, 0.4, out=y)
    ratio = np.divide(x, y, out=np.zeros_like(x), where=y > 0.1)
    return ratio.mean() + sliding_window_view(y, 3).prod(axis=1).sum()


@program(8)
def spectral_filter(x):
    spectrum = np.fft.rfft(x)
    spectrum[3:] = 0
    spectrum.imag *= 0.5
    spectrum.real[0] += x[0] ** 2
    return np.sum(np.fft.irfft(spectrum) ** 3)


@program(3)
def ridge_by_descent(x):
    w, velocity = x.copy(), np.zeros_like(x)
    for _ in range(4):
        velocity *= 0.5
        velocity += DATA.T.dot(DATA.dot(w) - TIMES)
        w -= 0.05 * velocity
    return max(abs(w)) + sum(w)


@program(9)
def jittered_covariance(x):
    a = x.reshape(3, 3)
    k = a @ a.T
    k.flat[:: len(k) + 1] += x[0]
    np.einsum("ii->i", k)[:] *= 2
    k.ravel()[1] = k[1, 0]
    return np.linalg.slogdet(k)[1]


@program(3)
def list_arithmetic(x):
    a, b, c = x
    return np.mean([a * b, sin(c)]) + np.dot([a, b], [c, 2]) + np.sum(exp([a, b])) + np.prod([a, c])


@program(4, needs_swap=True)
def stiffness_assembly(k):
    stiffness = np.zeros((5, 5))
    for e, spring in enumerate(k):
        stiffness[np.ix_([e, e + 1], [e, e + 1])] += spring * np.array([[1, -1], [-1, 1]])
    load = np.zeros(4)
    load[-1] = 1
    return solve(stiffness[1:, 1:], load)[-1]


@program(4, needs_swap=True)
def soft_time_warping(x):
    cost = np.full((5, 4), 50.0)
    cost[0, 0] = 0
    for i in range(1, 5):
        for j in range(1, 4):
            before = [-cost[i - 1, j], -cost[i][j - 1], -cost[i - 1, j - 1]]
            cost[i, j] = (x[i - 1] - TIMES[j]) ** 2 - np.logaddexp.reduce(before)
    return cost[-1, -1]


@program(3, needs_swap=True)
def homogeneous_transform(p):
    t = np.eye(3)
    t[:2, :2] = [[np.cos(p[0]), -sin(p[0])], [sin(p[0]), np.cos(p[0])]]
    t[:2, 2] = p[1:]
    moved = np.c_[DATA[:, :2], np.ones(8)].dot(t.T)
    return norm([moved[0, 0], moved[1, 1], 1.0])


@program(3, needs_swap=True)
def garch_likelihood(p):
    variance = np.empty(len(DATA))
    variance[0] = np.var(DATA[:, 0])
    for t in range(1, len(DATA)):
        variance[t] = p[0] + p[1] * DATA[t - 1, 0] ** 2 + p[2] * variance[t - 1]
    return np.sum(np.log(variance) + DATA[:, 0] ** 2 / variance)


@program(3, needs_swap=True)
def binomial_option(p):
    spot, up, rate = np.asarray(p, dtype=np.float64)
    value = np.maximum(spot * (1 + up) ** np.arange(-4, 5, 2) - 0.5, 0)
    lattice = np.tile(np.zeros(5), (5, 1))
    lattice[-1] = value
    for step in range(3, -1, -1):
        lattice[step, : step + 1] = exp(-rate) * np.convolve(
            lattice[step + 1, : step + 2], [0.5, 0.5], "valid"
        )
    return lattice[0][0]


@program(3, needs_swap=True)
def two_level_system(p):
    h = np.array([[p[0], p[1] - 1j * p[2]], [p[1] + 1j * p[2], -p[0]]])
    state = np.zeros(2, dtype=complex)
    state[0] = 1
    for _ in range(3):
        state[:] = solve(np.identity(2) + 0.1j * h, state - 0.1j * h.dot(state))
    return abs(state[1]) ** 2


@program(2, needs_swap=True)
def input_checking(x):
    def weighted(values, scale):
        if not isinstance(values, np.ndarray):
            values = np.array(values, float, ndmin=1)
        if np.isscalar(scale):
            scale = np.full(values.shape, scale)
        assert np.all(np.isfinite([scale[0], values[0]]))
        return np.ascontiguousarray(values, dtype=float) @ scale

    return weighted(x, x[0]) + weighted([x[1], 2.0], x) + weighted(x[0], x[1])


@program(3, needs_swap=True)
def field_on_a_grid(p):
    xs, ys = np.meshgrid(np.linspace(-1, 1, 4), np.arange(3.0))
    xs -= p[0]
    rows, _ = np.mgrid[0:1:3j, 0:1:4j]
    rows *= p[2]
    window = np.hanning(6)[1:-1]
    window *= p[1]
    return np.sum(window * exp(-(xs**2) - rows * ys))


@program(3, needs_swap=True)
def spline_moments(y):
    knots = np.r_[0, y.cumsum(), 5:7]
    h = np.fromiter((b - a for a, b in zip(knots, knots[1:], strict=False)), float)  # noqa: RUF007
    a = np.diag([2 * (h[i] + h[i + 1]) for i in range(4)])
    a[range(3), range(1, 4)] = a[range(1, 4), range(3)] = h[1:4]
    return np.trapezoid(solve(a, [1, y[0], 0, y[1]]), np.arange(y[2], y[2] + 3.5))


@program(3, needs_swap=True)
def recurrent_network(w):
    hidden, outputs = np.zeros((len(DATA) + 1, 3)), []
    mixing = np.ones((3, 3)) / 3 - np.eye(3)
    for t, row in enumerate(DATA):
        np.tanh(mixing.dot(hidden[t]) + w * row, out=hidden[t + 1])
        outputs.append(hidden[t + 1])
    return np.std(outputs) + np.max(np.abs(outputs[-2:]))
