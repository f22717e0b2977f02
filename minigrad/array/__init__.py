"""The face that makes a traced value behave as an ndarray: operators, protocols, views, writes.

The engine sees immutable values. What the user holds is a handle on one, and a write points the
handle at a new value.

    traced.py                   the handle; attributes, operators, methods and flat are its parts
    ufuncs.py, functions.py     NumPy's two protocols, which end in `bind`
    items.py                    reading and writing entries, as pure functions
    buffer.py, window.py        an array's memory, and a view of it
    views.py, writers.py        the NumPy functions that make views, and those that write
    constant.py, creation.py    arrays that hold no traced value yet
    objects.py                  what is left when NumPy converts instead of dispatching
"""
