"""Times the Python client: a small call, and an array of 100 MB each way. It needs `consort` importable."""

import statistics
import time
from collections.abc import Callable

import numpy as np

import consort


def median_seconds(work: Callable[[], object], count: int) -> float:
    times = []
    for _ in range(count):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


with consort.Interpreter(device="cpu") as rhai:
    values = np.random.default_rng(1).random(12_500_000)
    print(f"eval: {1e3 * median_seconds(lambda: rhai.eval('x + 1', x=1), 20_000):.3f} ms")
    print(f"set 100 MB: {median_seconds(lambda: rhai.set('values', values), 9):.3f} s")
    print(f"get 100 MB: {median_seconds(lambda: rhai.get('values'), 9):.3f} s")
    assert np.array_equal(rhai.get("values"), values)
