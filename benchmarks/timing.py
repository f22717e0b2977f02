"""Time several calls side by side, so that a busy moment hurts them alike."""

import time
from collections.abc import Callable, Mapping

Call = Callable[[], object]
_SHORTEST_SAMPLE = 1e-3  # seconds; quicker calls are timed in batches


def seconds(call: Call, repeats: int = 1) -> float:
    start = time.perf_counter()
    for _ in range(repeats):
        call()
    return (time.perf_counter() - start) / repeats


def interleaved(calls: Mapping[str, Call], budget: float) -> dict[str, float]:
    """The best time of each call. They take turns for `budget` seconds, and at least twice."""
    best = {name: seconds(call) for name, call in calls.items()}
    rounds, end = 0, time.perf_counter() + budget
    while rounds < 2 or time.perf_counter() < end:
        for name, call in calls.items():
            repeats = 1 + int(_SHORTEST_SAMPLE / best[name])
            for _ in range(2):  # the first sample brings this call's data back into the cache
                best[name] = min(best[name], seconds(call, repeats))
        rounds += 1
    return best
