"""Finding the tables in a folder that a user names."""

from pathlib import Path

from reducelab.errors import UserError
from reducelab.tables.schemas import TABLES


def holds_tables(folder: Path) -> bool:
    return any((folder / f"{name}.parquet").exists() for name in TABLES)


def find_tables(folder: Path) -> Path:
    """The tables of a results folder, or `folder` itself if they are right in it."""
    for candidate in (folder / "tables", folder):
        if holds_tables(candidate):
            return candidate
    problem = "holds no tables" if folder.is_dir() else "is not a folder"
    raise UserError(f"{folder} {problem}. Name a results folder, which has tables/ in it.")
