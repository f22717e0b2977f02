"""A minigrad plugin to copy: implicit differentiation of `find_root` and of `np.polydiv`."""

from minigrad_example import _division  # noqa: F401  (importing it adds its rules)
from minigrad_example._plugin import rules
from minigrad_example._roots import find_root

__all__ = ["find_root", "rules"]
