"""Hashes of all that a result depends on, by which the store knows it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict
from functools import cache
from importlib.metadata import version
from pathlib import Path

import xxhash

from reducelab.backends import BACKENDS
from reducelab.backends.protocol import DeviceInfo
from reducelab.data.datafile import DataFile
from reducelab.hashing import digest
from reducelab.layout import KERNELS, PACKAGE
from reducelab.ops.inputs import Input
from reducelab.sweep.plan import Step

# A file is known by the values that come out of it, so how they are read is no part of a result.
READERS = tuple(
    f"data/{name}.py"
    for name in ("conversion", "delimited", "formats", "header", "numerals", "parquet", "readers")
)
ORACLE = ("numerics/*.py", "ops/*.py", "measure/answers.py")
HARNESS = (*ORACLE, "backends/*.py", "catalogue/*.py", "measure/*.py", "sweep/steps.py")


@cache
def code_hash(root: Path, *patterns: str, leaving_out: Iterable[str] = ()) -> str:
    files = {file for pattern in patterns for file in root.glob(pattern) if file.is_file()}
    files -= {root / name for name in leaving_out}
    return digest([(f.name, xxhash.xxh3_64_hexdigest(f.read_bytes())) for f in sorted(files)])


@cache
def _generators() -> str:
    return digest(
        code_hash(PACKAGE, "data/*.py", "ops/*.py", leaving_out=READERS), version("numpy")
    )


def input_stamp(data: Input) -> str:
    """Quick, and changes whenever the input may have. For a generated one it is the whole truth."""
    if not data.files:
        return digest(repr(data), _generators())
    stamps = [_stamp(file) for file in data.files.values()]
    return digest(repr(data), _generators(), code_hash(PACKAGE, *READERS), stamps)


def _stamp(file: DataFile) -> tuple[int, ...]:
    # A copy can keep a file's size and modification time, but not its change time.
    status = Path(file.path).stat()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino


def answer_key(input_key: str) -> str:
    return digest(input_key, code_hash(PACKAGE, *ORACLE))


def step_key(step: Step, input_key: Callable[[Input], str]) -> str:
    """Everything but the machine that it runs on."""
    experiment, target, suffix = step.experiment, step.target, BACKENDS[step.backend].suffix
    timer = ("harness/hold/*.yaml", f"harness/hold/*{suffix}", f"sum/read_ceiling/*{suffix}")
    return digest(
        (experiment.measures, asdict(experiment.settings), experiment.variants[step.backend]),
        [space.lists for space in experiment.spaces.get(step.backend, {}).values()],
        [input_key(data) for data in experiment.inputs],
        [variant.source_hash for variant in step.variants.values()],
        code_hash(PACKAGE, *HARNESS, f"backends/{step.backend}/*.py"),
        code_hash(KERNELS, f"harness/fill/*{suffix}"),
        code_hash(KERNELS, *timer) if "time" in experiment.measures else None,
        (target.devices, target.queue.hardware, target.gpus),
    )


def machine_key(backend: str, devices: Sequence[DeviceInfo], any_card: bool) -> str:
    """The backend's software and the versions that its devices report.

    A device's status is part of it, so that a GPU which failed to start is tried again. With
    `any_card` it is the same on every node of a target, whichever card a job is given.
    """
    cards = {
        (
            d.kind,
            d.status,
            *sorted(d.versions.items()),
            *(() if any_card else (d.id, d.limits.units)),
        )
        for d in devices
    }
    return digest(BACKENDS[backend].software(), sorted(map(repr, cards)))
