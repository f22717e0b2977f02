"""minigrad on CuPy arrays. Installing this package turns it on: just pass such arrays.

CuPy is imported by your code or by `require_gpu`, never by the plugin.
"""

from minigrad_cupy._device import DeviceError, require_gpu

__all__ = ["DeviceError", "require_gpu"]
