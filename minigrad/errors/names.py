"""How messages name functions and counts."""

import sys


def name_of(func: object) -> str:
    """The name by which a user knows a function, such as `numpy.linalg.solve`."""
    owner = getattr(func, "__self__", None)
    name = str(getattr(func, "__name__", None) or type(func).__name__)
    if type(owner).__name__ == "ufunc":
        return f"{name_of(owner)}.{name}"
    if type(func).__name__ == "ufunc":
        homes = (m for m in ("numpy", "scipy.special") if hasattr(sys.modules.get(m), name))
        return f"{home}.{name}" if (home := next(homes, None)) else name
    module = str(getattr(func, "__module__", "")).lstrip("_")
    return f"{module}.{name}" if module.partition(".")[0] in ("numpy", "operator") else name


def counted(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number} {noun}s"
