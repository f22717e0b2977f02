def complex_step(f, x, h=1e-100):
    return f(x + 1j * h).imag / h


def descend(loss, x, rate, steps):
    gradient = mg.grad(loss)
    for _ in range(steps):
        x = x - rate * gradient(x)
    return x
