from minigrad.registry.devices import model_of, moved
from table import case, real

CASES = [case(moved, real(2, 3), via=lambda x: moved(x, model_of(x)))]
