"""The errors that reach a user as one message, with no traceback."""

import re

# Begins the reason of a crash or hang that no variant is to blame for. It is stored in tables.
BEFORE_ANY_VARIANT = "while preparing the input"

# The system's words for its own failures, except in source that a compiler quotes or indents.
_MACHINE_FAILURE = re.compile(
    r"^(?!\s|.*#error).*(No space left on device|Disk quota exceeded|File too large"
    r"|File size limit exceeded|Read-only file system|Input/output error|Too many open files"
    r"|Cannot allocate memory|out of memory|ERROR_OUT_OF_MEMORY|Resource temporarily unavailable"
    r"|\b(Killed|Terminated)( signal|\]|$)).*",
    re.MULTILINE,
)


class UserError(ValueError):
    """Something that the user gave is wrong. The message names it and says how to mend it."""


class NotMeasured(Exception):
    """A cell that cannot be measured, in a process that can go on. The message is the reason."""

    status: str


class Unsupported(NotMeasured):
    status = "unsupported"


class Unavailable(NotMeasured):
    """A library or compiler is not installed."""

    status = "unavailable"


class CompileError(NotMeasured):
    status = "compile-error"


class KernelError(NotMeasured):
    """A kernel.py raised, or returned what is no result."""

    status = "error"


class OutOfMemory(NotMeasured):
    status = "out-of-memory"


class OverBudget(NotMeasured):
    status = "over-budget"


class StrayWrite(Exception):
    """A kernel wrote where it should not. Whatever else ran beside it may have been spoilt."""

    def __init__(self, status: str, reason: str) -> None:
        super().__init__(status, reason)
        self.status, self.reason = status, reason

    def __str__(self) -> str:
        return self.reason


class MachineError(Exception):
    """The machine failed, as when a disk is full. No kernel is to blame, so it is never a row."""


class CannotWrite(MachineError, OSError):
    """The message names the file."""


def compiler_failure(log: str, output: object) -> CompileError | MachineError:
    """Whose fault a failed compilation of `output` is. A compiler tells only by its words."""
    if cause := _MACHINE_FAILURE.search(log):
        return MachineError(f"This machine failed while compiling {output}: {cause[0].strip()}")
    return CompileError(log.strip())
