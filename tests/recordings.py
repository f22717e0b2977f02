"""Counting how often `jit` runs a function, without a counter that it would see as state."""

import queue

import minigrad as mg


class Runs:
    def __init__(self):
        self.note = queue.SimpleQueue()  # its contents are hidden in compiled code

    def __len__(self):
        return self.note.qsize()


def counted(f, **options):
    """`jit(f)`, and something whose length is the number of times that `f` itself has run."""
    runs = Runs()

    def counting(*args, **kwargs):
        runs.note.put(None)
        return f(*args, **kwargs)

    return mg.jit(counting, **options), runs
