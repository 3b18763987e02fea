"""Labels for users' files that tell them apart, and still show no folder."""

import itertools
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from reducelab.data.datafile import DataFile
from reducelab.ops import OPS

Use = tuple[str, DataFile]  # an operation, and a file that it reduces


def told_apart(uses: Iterable[tuple[str, str | DataFile]]) -> dict[Use, DataFile]:
    """Each file, numbered in order of appearance if its label would also stand for other data."""
    by_label: dict[str, list[Use]] = defaultdict(list)
    generated = set()
    for op, dataset in uses:
        if isinstance(dataset, str):
            generated.add(dataset)
        else:
            by_label[dataset.label].append((op, dataset))
    files: dict[Use, DataFile] = {}
    for label, same in by_label.items():
        contents = {use: _contents(*use) for use in same}
        if label not in generated and not _collide(contents):
            files |= {use: use[1] for use in same}
            continue
        free = (k for k in itertools.count(1) if f"{label} ({k})" not in by_label)
        numbers = dict(zip(dict.fromkeys(contents.values()), free, strict=False))
        files |= {use: replace(use[1], number=numbers[contents[use]]) for use in same}
    return files


def _contents(op: str, file: DataFile) -> tuple[object, ...]:
    """Where x comes from, and then each other array that the operation reads from a file."""
    partners = {"y": file.y or file, "index": file.index}
    roles = (*OPS[op].factors, *OPS[op].indices)
    read = (partners.get(role, file) for role in roles)
    return tuple(
        (Path(each.path).resolve(), each.key, each.column, each.columns, each.shape, each.row)
        for each in read
        if each
    )


def _collide(contents: dict[Use, tuple[object, ...]]) -> bool:
    """One x may have different partners where the operation or the skew tells the rows apart."""
    kinds = {(op, len(arrays)) for (op, _), arrays in contents.items()}
    cases = {(op, arrays) for (op, _), arrays in contents.items()}
    return len({arrays[0] for arrays in contents.values()}) > 1 or len(cases) > len(kinds)
