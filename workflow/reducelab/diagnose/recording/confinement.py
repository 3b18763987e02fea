"""The launcher that keeps a user's program off the network and inside a scratch folder."""

import subprocess
import tempfile
from functools import cache
from pathlib import Path

from reducelab.diagnose.simulator.engine import compile_cpp
from reducelab.errors import CompileError, Unavailable

NATIVE = Path(__file__).parent / "native"


def launcher(folder: Path) -> Path:
    """A copy in `folder` that can be run."""
    program = folder / "confine"
    program.write_bytes(compile_cpp(NATIVE / "confine.cpp", []).read_bytes())
    program.chmod(0o700)
    return program


@cache
def can_confine() -> bool:
    with tempfile.TemporaryDirectory(prefix="reducelab-") as folder:
        try:
            trial = subprocess.run([launcher(Path(folder)), folder], capture_output=True)
        except (CompileError, Unavailable, OSError):
            return False
    return trial.returncode == 0
