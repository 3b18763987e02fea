"""What each rule runs. A module here has `run(spec, args)`, as `sweep/__main__.py` calls it."""

import sys
from argparse import Namespace
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from reducelab.files import write_text

COMMAND = [sys.executable, "-Pm", "reducelab.sweep"]

Spec = Mapping[str, Any]


def write_receipt(args: Namespace, files: Iterable[Path]) -> None:
    write_text(args.outputs[0], "".join(f"{file}\n" for file in files))
