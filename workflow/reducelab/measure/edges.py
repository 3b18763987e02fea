"""An exact probe at the very size that was timed, made on the device so that it costs no upload.

The input is zeroed but for a few small integers at its ends and at its powers of two, which is
where an index that is too narrow, or a tail that is dropped, shows.
"""

from collections.abc import Mapping

import numpy as np

from reducelab.backends.protocol import Buffer, Device
from reducelab.hashing import digest
from reducelab.numerics.answer import Answer
from reducelab.ops import OPS
from reducelab.ops.answers import add_terms
from reducelab.ops.problem import Problem

DATASET = "probe:edges"


def plant_edges(
    device: Device, problem: Problem, inputs: Mapping[str, Buffer], changed: str = "input"
) -> tuple[Answer, str]:
    """Overwrite the values, and give the answer and the input's hash.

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
    targets = np.array([each[0] for each in each_term if each is not None], np.int64)
    answer = add_terms(problem, [([chunk[role] for role in op.factors], targets)])
    return answer, digest(
        repr(problem), {role: cells.tobytes().hex() for role, cells in chunk.items()}
    )
