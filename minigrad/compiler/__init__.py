"""`jit`: record a function's NumPy calls as a program, simplify it, and emit it as Python."""
