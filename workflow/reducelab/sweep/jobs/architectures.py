"""The compile-only job: what each CUDA target makes of each atomic and variant."""

import json
from argparse import Namespace
from concurrent.futures import ProcessPoolExecutor
from functools import partial

from reducelab.architectures.rows import compiled_rows, documented_rows, tools
from reducelab.backends import cache, machine
from reducelab.hashing import digest
from reducelab.sweep import store
from reducelab.sweep.console import progress
from reducelab.sweep.jobs import Spec, write_receipt
from reducelab.sweep.matrix import Matrix
from reducelab.sweep.plan import Plan


def run(spec: Spec, args: Namespace) -> None:
    matrix = Matrix.of(Plan(spec["config"]))
    file = store.architectures_file(matrix.key, digest(tools()))
    if store.read(file) is None:
        rows = cache.content(f"architectures/{file.name}", partial(_rows, matrix))
        store.write(file, {"architectures": json.loads(rows)})
    write_receipt(args, [file])


def _rows(matrix: Matrix) -> bytes:
    """They hold nothing but what compilers gave, so they are cached as compiled code is."""
    rows = list(documented_rows())
    with ProcessPoolExecutor(min(machine.cores(), len(matrix.targets))) as pool:
        parts = pool.map(partial(compiled_rows, matrix.subjects), matrix.targets)
        for more in progress("Architectures", parts, len(matrix.targets)):
            rows += more
    return json.dumps(rows).encode()
