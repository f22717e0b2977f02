"""`jit`: record a function's NumPy calls as a program, simplify it, and emit it as Python.

Read program.py first, then record.py, pipeline.py (the list of passes), emit.py and jit.py. Each of
the other modules serves one of those steps, and facts.py is what all the passes rely on.
"""
