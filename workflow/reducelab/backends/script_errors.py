"""From an exception in a variant's kernel.py to a status."""

import re

from reducelab.backends import cache
from reducelab.errors import NotMeasured, OutOfMemory, Unavailable

NO_MEMORY = re.compile(r"MemoryError|RESOURCE_EXHAUSTED")  # NumPy, CuPy and torch; JAX


def refusal(error: BaseException, reason: str, otherwise: type[NotMeasured]) -> NotMeasured:
    """Raises MachineError only if the machine is found to have failed."""
    place = reason.partition(": ")[0]
    if isinstance(error, NotMeasured):
        return error
    if isinstance(error, ModuleNotFoundError):
        return Unavailable(f"{error.name or error} is not installed ({place})")
    if isinstance(error, ImportError):
        return Unavailable(f"a library does not load: {error} ({place})")
    if NO_MEMORY.search(reason):
        return OutOfMemory(reason)
    cache.check_room()  # a library's compiler raises what it likes on a full disk
    return otherwise(reason)
