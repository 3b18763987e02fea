"""The oracle's job on a cluster: every experiment's exact answers, for one wait in the queue."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from reducelab.data.inputs import Input
from reducelab.files import write_text
from reducelab.sweep import answers


def run(inputs_by_folder: Mapping[str, Sequence[Input]], output: Path, _: Sequence[Path]) -> None:
    for folder, inputs in inputs_by_folder.items():
        if not Path(folder).exists():
            answers.run(inputs, Path(folder), [])
    write_text(output, "\n".join(inputs_by_folder))
