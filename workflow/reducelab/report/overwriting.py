"""A page may take the place of an earlier page, and of nothing else."""

from pathlib import Path

from reducelab.errors import UserError

_TITLE = b"<title>reducelab:"
_HEAD_BYTES = 2048


def refuse_to_overwrite(path: Path) -> None:
    """Raise unless `path` is free, empty, or a page that reducelab wrote."""
    if not path.exists():
        return
    if path.is_file():
        with path.open("rb") as file:
            head = file.read(_HEAD_BYTES)
        if not head or (head.startswith(b"<!doctype html>") and _TITLE in head):
            return
    raise UserError(
        f"{path} cannot be written: it exists and is not a reducelab report. "
        "Move it away, or give -o another name."
    )
