"""Plain C and OpenMP, through the system's C compiler."""

from reducelab.backends.host import compiler
from reducelab.backends.record import Backend

BACKEND = Backend(
    "host", on_host=True, variables=("CC", "CPATH", "C_INCLUDE_PATH"), compilers=compiler.programs
)
