from minigrad.devices.placement import device_marker, moved
from table import case, real

CASES = [case(moved, real(2, 3), via=lambda x: moved(x, device_marker(x)))]
