"""Counting how often `jit` runs a function, without a counter that it would see as state."""

import io

import minigrad as mg


class Runs:
    def __init__(self):
        self.note = io.StringIO()  # writing to a stream is like `print`

    def __len__(self):
        return self.note.tell()


def counted(f, **options):
    """`jit(f)`, and something whose length is the number of times that `f` itself has run."""
    runs = Runs()

    def counting(*args, **kwargs):
        runs.note.write(".")
        return f(*args, **kwargs)

    return mg.jit(counting, **options), runs
