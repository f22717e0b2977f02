"""NumPy, with the entry points that cannot dispatch on a traced value replaced.

Inside a transform, arrays made here can be written with traced values, and a list of traced values
counts as an array. Outside one, this is NumPy.

>>> import minigrad.numpy as np
>>> def f(x):
...     out = np.zeros(2)
...     out[0] = np.sum([x, x**2])
...     return out @ np.array([x, 1.0])
>>> print(mg.grad(f)(1.0))
5.0
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from numpy import *  # noqa: F403
else:
    from minigrad.numpy._mirror import install

    install(globals())
    del install, TYPE_CHECKING
