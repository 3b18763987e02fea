"""Replacing a sweep's tables without losing a measurement."""

import filecmp
import shutil
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from itertools import count
from pathlib import Path

import pyarrow as pa

from reducelab.errors import MachineError, UserError
from reducelab.tables.folders import holds_tables
from reducelab.tables.schemas import MEASUREMENTS, TABLES, identity
from reducelab.tables.store import read_tables, write_table

FILES = [f"{name}.parquet" for name in TABLES]


def replace_tables(tables: Mapping[str, pa.Table], folder: Path) -> Path | None:
    """Put `tables` in `folder`. If the old ones held more, return the folder that now keeps them.

    That is `earlier/<UTC time>/tables` beside `folder`. Only whole folders are renamed, and the
    old tables pass through `earlier/` even when they need not stay. So whenever the process is
    killed, they are whole in one of the two places.
    """
    folder = folder.resolve() if folder.is_symlink() else folder
    earlier, scratch = folder.with_name("earlier"), folder.with_name(f".{folder.name}.part")
    shutil.rmtree(scratch, ignore_errors=True)  # left by a kill
    try:
        draft = scratch / "new"
        for name in TABLES:
            write_table(tables[name], draft / f"{name}.parquet")
        if not folder.exists():
            draft.rename(folder)
            return None
        needed = holds_tables(folder) and _holds_more(folder, tables)
        twin = _twin(folder, earlier) if needed else None
        kept = _unused_folder(earlier) / "tables"
        _swap(draft, folder, kept)
        if needed and not twin:
            return kept
        kept.parent.rename(scratch / "old")
        return twin
    except OSError as error:
        raise MachineError(f"Cannot write the tables in {folder}: {error}") from None
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
        with suppress(OSError):  # unless it keeps something
            earlier.rmdir()


def _holds_more(folder: Path, new: Mapping[str, pa.Table]) -> bool:
    try:
        old = read_tables(folder)
    except UserError:
        return True  # what cannot be read may hold anything

    def distinct(name: str, *parts: pa.Table) -> int:
        key = list(identity(name))
        rows = pa.concat_tables(part.select(key) for part in parts)
        return len(rows.group_by(key, use_threads=False).aggregate([]))

    return any(
        distinct(name, old[name], new[name]) > distinct(name, new[name])
        for name in (*MEASUREMENTS, "architectures")
    )


def _twin(folder: Path, earlier: Path) -> Path | None:
    """An earlier folder that has the same files already."""
    files = [file for file in FILES if (folder / file).exists()]
    for kept in sorted(earlier.glob("*/tables")):
        if filecmp.cmpfiles(folder, kept, files, shallow=False)[0] == files:
            return kept
    return None


def _unused_folder(earlier: Path) -> Path:
    time = f"{datetime.now(UTC):%Y-%m-%dT%H-%M-%SZ}"
    names = (earlier / (f"{time}-{k}" if k > 1 else time) for k in count(1))
    return next(name for name in names if not name.exists())


def _swap(draft: Path, folder: Path, kept: Path) -> None:
    kept.parent.mkdir(parents=True)
    try:
        folder.rename(kept)
        draft.rename(folder)
    except BaseException:
        if not folder.exists():
            kept.rename(folder)
        with suppress(OSError):
            kept.parent.rmdir()
        raise
    for file in list(kept.iterdir()):
        if file.name not in FILES:  # the user's own
            file.rename(folder / file.name)
