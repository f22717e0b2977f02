def divide(a, b):
    a, b = lift(a), lift(b)
    y = a.primal / b.primal
    return Dual(y, (a.tangent - y * b.tangent) / b.primal)


def gradient(f, xs):
    # One call for each input: that is the weakness of forward mode.
    def along(i):
        return f(*[Dual(x, 1.0 if j == i else 0.0) for j, x in enumerate(xs)])

    return [lift(along(i)).tangent for i in range(len(xs))]


@rules.frule(hypot)
def hypot_frule(tangents, a, b):
    da, db = tangents
    y = hypot(a, b)
    return y, (a * da + b * db) / y
