"""Writing a checked kernel as a folder that a sweep can take."""

import re
from pathlib import Path

import yaml

from reducelab.backends import BACKENDS
from reducelab.catalogue.variants import load_folder
from reducelab.diagnose.setup import Setup
from reducelab.errors import UserError
from reducelab.files import write_text

HEADER = "# Written by `reducelab check --save`.\n"


def check_folder(folder: Path) -> None:
    """Refuse to write over anything but an earlier save."""
    manifest = folder / "kernel.yaml"
    free = not folder.exists() or (folder.is_dir() and not any(folder.iterdir()))
    if not free and not (manifest.is_file() and manifest.read_bytes().startswith(HEADER.encode())):
        raise UserError(
            f"--save {folder}: it exists, and is not an empty folder or an earlier save."
        )


def obstacle(setup: Setup) -> str | None:
    """Why a sweep could not run the kernel, if it could not."""
    if "x" not in setup.inputs:
        return "a sweep needs a kernel that takes values"
    if any(each.type.itemsize < 4 and not each.type.is_float for each in setup.inputs.values()):
        return "a sweep has no integers of fewer than 32 bits"
    return None


def save(setup: Setup, folder: Path, about: str, faulty: bool, cure: str | None) -> None:
    manifest = setup.manifest(about)
    rules = []
    if setup.fixed_n or not (
        setup.first.takes_length or re.search(r"\bn\b", str(setup.first.grid))
    ):
        rules.append({"that": f"n == {setup.n}", "reason": f"is written for n = {setup.n:,}"})
    elif not setup.first.takes_length:
        span = max(setup.n // max(setup.grid, 1), 1)
        manifest["fixed_block"] = True
        rules.append(
            {"that": f"n % {span} == 0", "reason": f"needs a multiple of {span:,} elements"}
        )
    manifest |= {"requires": rules} if rules else {}
    manifest |= {"role": "faulty", **({"cure": cure} if cure else {})} if faulty else {}
    text = yaml.safe_dump(manifest, sort_keys=False, default_flow_style=None, width=100)
    try:
        for backend, record in BACKENDS.items():
            if backend != setup.backend:
                (folder / f"kernel{record.suffix}").unlink(missing_ok=True)
        write_text(folder / f"kernel{BACKENDS[setup.backend].suffix}", setup.source())
        write_text(folder / "kernel.yaml", HEADER + text)
    except OSError as error:
        raise UserError(f"--save {folder}: {error.strerror}.") from None
    load_folder(folder)
