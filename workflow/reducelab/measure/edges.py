"""An exact probe at the very size that was timed, made on the device so that it costs no upload.

The input is zeroed but for a few small integers at its ends and at its powers of two, which is
where an index that is too narrow, or a tail that is dropped, shows.
"""

from collections.abc import Mapping

import numpy as np

from reducelab.backends.protocol import Buffer, Device
from reducelab.catalogue.launch import Problem
from reducelab.hashing import digest
from reducelab.numerics.answer import Answer
from reducelab.numerics.oracle import exact_answer

DATASET = "probe:edges"


def plant_edges(
    device: Device, problem: Problem, inputs: Mapping[str, Buffer]
) -> tuple[Answer, str]:
    """Overwrite the values, keep a scatter's index, and give the answer and the input's hash."""
    n, dtypes = problem.n, problem.input_dtypes()
    near = [0, n // 2, n - 2, n - 1, *(2**k + d for k in range(5, 35) for d in (-1, 0))]
    places = sorted({place for place in near if 0 <= place < n})
    # At most 64 values of 1 to 3: their total is below 256, and so exact even in bfloat16.
    planted = {"x": 1 + np.arange(len(places)) % 3, "y": np.ones(len(places))}
    chunk = {}
    for role, dtype in dtypes.items():
        if role == "index":
            cells = [device.read(inputs[role], dtype, 1, p * dtype.itemsize)[0] for p in places]
            chunk[role] = np.array(cells, dtype)
            continue
        chunk[role] = planted[role].astype(dtype)
        device.fill(inputs[role], n * dtype.itemsize)
        for k, place in enumerate(places):
            device.write(inputs[role], chunk[role][k : k + 1], place * dtype.itemsize)
    answer = exact_answer(problem.op, [chunk], problem.dtype, problem.bins)
    return answer, digest(
        repr(problem), {role: cells.tobytes().hex() for role, cells in chunk.items()}
    )
