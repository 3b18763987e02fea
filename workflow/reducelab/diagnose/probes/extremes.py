"""A maximum or a minimum is not judged by its value, but it must look at every element."""

import numpy as np

from reducelab.diagnose.probes.subject import Subject

LEVEL = 5


def missed(subject: Subject) -> tuple[int, ...] | None:
    """Some positions at which an extreme goes unseen. None if the kernel finds no extreme."""
    n, block, inputs = subject.n, subject.plan.block, subject.plan.inputs
    if len(inputs) != 1 or subject.selective or n < 8:
        return None

    def outputs(peaks: dict[int, int]) -> dict[str, list[float]]:
        x = np.full(n, LEVEL, np.int8)
        x[list(peaks)] = list(peaks.values())
        written = subject.run(subject.filled(x))
        cells = {k: each[each != 0] for k, each in written.items() if k not in inputs}
        return {k: np.unique(each).tolist() for k, each in cells.items() if 2 * each.size <= n}

    holders = [name for name, values in outputs({}).items() if values == [LEVEL]]
    for far, near in ((9, 7), (1, 3)) if holders else ():
        pairs = [outputs({0: a, 1: b}).get(holders[-1], []) for a, b in ((far, near), (near, far))]
        if all(far in each and near not in each for each in pairs):
            places = {2, 3, 31, 32, 63, block // 2, block - 1, block + 1, n // 2 + 1, n - 1}
            tried = sorted(place for place in places if place < n)
            return tuple(k for k in tried if far not in outputs({k: far}).get(holders[-1], [far]))
    return None
