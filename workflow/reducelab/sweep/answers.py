"""The oracle's job: the exact answer to each of an experiment's inputs, for all its devices."""

import json
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from reducelab.data.inputs import Input, InputHash
from reducelab.data.span import Chunk
from reducelab.numerics.oracle import exact_answer

HASHES = "hashes.json"


def run(inputs: Sequence[Input], output: Path, _: Sequence[Path]) -> None:
    output.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=output.parent, prefix=".") as scratch:
        draft = Path(scratch, "answers")
        draft.mkdir()
        hashes = [_answer(data, draft / f"{k}.npz") for k, data in enumerate(inputs)]
        (draft / HASHES).write_text(json.dumps(hashes))
        shutil.rmtree(output, ignore_errors=True)
        draft.rename(output)


def _answer(data: Input, path: Path) -> str:
    fingerprint = InputHash()

    def chunks() -> Iterator[Chunk]:
        for chunk in data.chunks():
            fingerprint.update(chunk)
            yield chunk

    exact_answer(data.op, chunks(), data.dtype, data.bins).save(path)
    return fingerprint.hexdigest()


def read_index(folder: Path) -> list[tuple[Path, str]]:
    """Each input's answer file and hash, in the experiment's order."""
    hashes = json.loads((folder / HASHES).read_bytes())
    return [(folder / f"{k}.npz", input_hash) for k, input_hash in enumerate(hashes)]
