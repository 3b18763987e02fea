"""A maximum or a minimum is not judged by its value, but it must look at every element."""

import numpy as np

from reducelab.diagnose.probes.subject import Subject

LEVEL = 5
MOST_WORK = 1 << 22  # elements, over all the launches


def missed(subject: Subject) -> tuple[int, ...] | None:
    """Some positions at which an extreme goes unseen. None if the kernel finds no extreme."""
    n, inputs = subject.n, subject.plan.inputs
    if len(inputs) != 1 or subject.selective or n < 8:
        return None

    def outputs(peaks: dict[int, int]) -> dict[str, list[float]]:
        x = np.full(n, LEVEL, np.int8)
        x[list(peaks)] = list(peaks.values())
        written = subject.run(subject.filled(x))
        cells = {k: each[each != 0] for k, each in written.items() if k not in inputs}
        return {k: np.unique(each).tolist() for k, each in cells.items() if 2 * each.size <= n}

    def sees(place: int, peak: int) -> bool:
        return peak in outputs({place: peak}).get(holders[-1], [peak])

    holders = [name for name, values in outputs({}).items() if values == [LEVEL]]
    for far, near in ((9, 7), (1, 3)) if holders else ():
        # One that skips element 1 and reads on past n picks a component, or a column.
        second = 1 if sees(1, far) or subject.overruns(n) else 2
        orders = ({0: far, second: near}, {0: near, second: far})
        pairs = [outputs(each).get(holders[-1], []) for each in orders]
        if all(far in each and near not in each for each in pairs):
            return tuple(k for k in _places(n, subject.plan.block) if not sees(k, far))
    return None


def _places(n: int, block: int) -> list[int]:
    """Each costs a launch. The edges of a warp and a block come first, then those of any tile."""
    first = [1, 2, 3, 31, 32, 63, block // 2, block - 1, block + 1, n // 2 + 1, n - 1]
    tiles = [2**k + step for k in range(n.bit_length(), 5, -1) for step in (-1, 0)]
    places = dict.fromkeys(k for k in (*first, *range(n // 7, n, n // 7), *tiles) if k < n)
    return sorted([*places][: max(len(first), MOST_WORK // n)])
