"""The compile-only job: what each CUDA target makes of each atomic and variant."""

import json
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from reducelab.architectures.rows import compiled_rows, documented_rows
from reducelab.architectures.subjects import Subject
from reducelab.backends import machine
from reducelab.files import write_text


@dataclass(frozen=True)
class Matrix:
    subjects: Sequence[Subject]
    targets: Sequence[str]


def run(matrix: Matrix, output: Path, _: Sequence[Path]) -> None:
    rows = list(documented_rows())
    with ProcessPoolExecutor(min(machine.cores(), len(matrix.targets))) as pool:
        for more in pool.map(partial(compiled_rows, matrix.subjects), matrix.targets):
            rows += more
    write_text(output, json.dumps({"architectures": rows}))
