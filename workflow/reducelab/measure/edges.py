"""An exact probe at the very size that was timed, made on the device so that it costs no upload.

The input is zeroed but for a few small integers at its ends and at its powers of two, which is
where an index that is too narrow, or a tail that is dropped, shows.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from reducelab.backends.protocol import Buffer, Device
from reducelab.hashing import digest
from reducelab.measure.cell import Row
from reducelab.measure.results import accuracy, result_hash
from reducelab.numerics.dtypes import Array
from reducelab.numerics.oracle import exact_cells
from reducelab.ops import OPS
from reducelab.ops.problem import Problem

DATASET = "probe:edges"


@dataclass(frozen=True)
class Edges:
    terms: Array
    targets: Array  # the cell that each term goes into
    input_hash: str

    def judge(self, result: Array) -> Row:
        """A row of `accuracy`. An output can be huge, so it skips cells that are rightly zero."""
        dtype, judged = self.terms.dtype.name, result.view(f"u{result.itemsize}") != 0
        judged[0] = judged[self.targets] = True
        cells = np.flatnonzero(judged)
        places = np.searchsorted(cells, self.targets)
        answer = exact_cells([(self.terms, places)], dtype, cells.size)
        row = accuracy(result[cells], answer, dtype)
        row["mean_ulp_error"] *= cells.size / result.size
        labels = {"dataset": DATASET, "input_hash": self.input_hash, "probe": True}
        return row | labels | {"result_hash": result_hash(result)}


def plant_edges(
    device: Device, problem: Problem, inputs: Mapping[str, Buffer], changed: str = "input"
) -> Edges:
    """Overwrite the values.

    Where the `middle` is changed, that value is larger. Any index is kept, or if the `index` is
    changed sends each of those values to the bin after its own.
    """
    n, op, dtypes = problem.n, OPS[problem.op], problem.input_dtypes()
    near = [0, n // 2, n - 2, n - 1, *(2**k + d for k in range(5, 35) for d in (-1, 0))]
    places = sorted({place for place in near if 0 <= place < n})
    chunk, move = {}, changed == "index"
    terms = 1 + np.arange(len(places)) % 3 + (changed != "input") * (np.array(places) == n // 2)
    for role in op.factors:
        # At most 64 terms of 1 to 4: their total is below 256, and so exact even in bfloat16.
        values = terms if role == op.factors[0] else np.ones(len(places))
        chunk[role] = values.astype(dtypes[role])
        device.fill(inputs[role], problem.input_bytes()[role])
        for k, place in enumerate(places):
            device.write(inputs[role], chunk[role][k : k + 1], place * dtypes[role].itemsize)
    for role in op.indices:
        offsets = [problem.position(role, place) * dtypes[role].itemsize for place in places]
        cells = [device.read(inputs[role], dtypes[role], 1, offset)[0] for offset in offsets]
        chunk[role] = ((np.array(cells, np.int64) + move) % problem.shape[0]).astype(dtypes[role])
        for k, offset in enumerate(offsets if move else ()):
            device.write(inputs[role], chunk[role][k : k + 1], offset)
    each_term = (
        problem.targets(place, {role: array[k : k + 1] for role, array in chunk.items()})
        for k, place in enumerate(places)
    )
    targets = np.array([0 if each is None else each[0] for each in each_term], np.int64)
    planted = {role: cells.tobytes().hex() for role, cells in chunk.items()}
    return Edges(chunk[op.factors[0]], targets, digest(repr(problem), planted))
