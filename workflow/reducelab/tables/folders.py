"""Finding the tables in a folder that a user names."""

from pathlib import Path

from reducelab.errors import UserError
from reducelab.tables.schemas import TABLES


def holds_tables(folder: Path) -> bool:
    return any((folder / f"{name}.parquet").exists() for name in TABLES)


def find_tables(folder: Path) -> Path:
    """The tables of a results folder, or `folder` itself if they are right in it."""
    found = [each for each in (folder / "tables", folder) if holds_tables(each)]
    if len(found) > 1:  # as a second `cp -r results/tables baseline` leaves it
        raise UserError(f"{folder} holds tables, and so does {found[0]}. Remove one set.")
    if found:
        return found[0]
    problem = "holds no tables" if folder.is_dir() else "is not a folder"
    raise UserError(f"{folder} {problem}. Name a results folder, which has tables/ in it.")
