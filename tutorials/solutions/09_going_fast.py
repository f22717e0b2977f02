def table(f, A, B):
    row = mg.vmap(f, in_axes=(None, 0))  # one a, every b
    return mg.vmap(row, in_axes=(0, None))(A, B)


@mg.jit
def masked(x, draws):
    return np.where(draws < 0.5, 2 * x, 0.0)


def dropout(x):
    return masked(x, rng.random(x.shape))  # what changes is drawn outside, and passed in
