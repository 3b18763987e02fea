"""The store of finished work. config/README.md describes its folders.

Each file is named by a hash of all that went into it, and is moved into place whole. None is an
output of a rule, so Snakemake deletes none when a job fails or is cancelled, and the next job
carries on from them. One that is damaged counts as missing.
"""

import json
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from reducelab.files import write_text
from reducelab.hashing import digest
from reducelab.ops.inputs import Input, InputHash
from reducelab.sweep import keys
from reducelab.sweep.plan import Step

STORE = Path("results/work")


def read(path: Path) -> Any:
    """None if it is missing or damaged."""
    with suppress(FileNotFoundError, ValueError):
        return json.loads(path.read_bytes())
    return None


def write(path: Path, content: object) -> None:
    write_text(path, json.dumps(content))


@cache
def input_key(data: Input) -> str:
    """A file is known by its values, which are hashed once for each state of the file."""
    stamp = keys.input_stamp(data)
    if not data.files:
        return stamp
    path = STORE / "inputs" / f"{stamp}.json"
    if (content := read(path)) is None:
        fingerprint = InputHash()
        for chunk in data.chunks():
            fingerprint.update(chunk)
        write(path, content := fingerprint.hexdigest())
    return digest(content, data.label, data.axes())


def answer_file(data: Input) -> Path:
    return STORE / "answers" / f"{keys.answer_key(input_key(data))}.npz"


def rows_file(step: Step, machine_key: str) -> Path:
    name = f"{step.experiment.name}.{keys.step_key(step, input_key)}.{machine_key}.json"
    return STORE / step.target.name / step.backend / name


def search_file(rows: Path, key: str) -> Path:
    """The settings that a search has tried so far, towards a `rows_file`."""
    return rows.with_name(f"{rows.name.partition('.')[0]}.search.{digest(rows.name, key)}.json")


def architectures_file(matrix_key: str, machine_key: str) -> Path:
    return STORE / "architectures" / f"{matrix_key}.{machine_key}.json"


def newest(pattern: Path) -> Path | None:
    """The newest sound file that matches, such as a `rows_file` with `*` for its machine."""
    files = sorted(pattern.parent.glob(pattern.name), key=lambda file: -file.stat().st_mtime_ns)
    return next((file for file in files if read(file) is not None), None)


def forget(step: Step) -> None:
    for file in (STORE / step.target.name / step.backend).glob(f"{step.experiment.name}.*.json"):
        file.unlink()
