"""Running a compiler that is a program of its own."""

import os
import signal
import subprocess
from collections.abc import Sequence
from pathlib import Path

from reducelab.errors import compiler_failure


def run_compiler(command: Sequence[str], output: Path, source: str = "") -> None:
    """Make `output`. Raises CompileError, or MachineError where the source is not to blame."""
    answer = subprocess.run(
        [*command, "-o", str(output)],
        input=source,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        env={**os.environ, "LC_ALL": "C"},  # the system's failures are known by their words
    )
    if answer.returncode < 0:
        raise compiler_failure(f"{answer.stderr}\n{signal.strsignal(-answer.returncode)}", output)
    if answer.returncode:
        raise compiler_failure(answer.stderr, output)
