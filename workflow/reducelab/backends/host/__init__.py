"""Plain C and OpenMP, through the system's C compiler."""

from collections.abc import Callable
from typing import Any

from reducelab.backends.host import compiler
from reducelab.backends.record import Backend


def _whole_call(call: Callable[[], Any]) -> Any:
    """JAX returns at once, and works in other threads."""
    result = call()
    return result.block_until_ready() if hasattr(result, "block_until_ready") else result


BACKEND = Backend(
    "host",
    on_host=True,
    packages=("jax", "numba", "torch", "xsum"),
    variables=("CC", "CPATH", "C_INCLUDE_PATH"),
    whole_call=lambda: _whole_call,
    compilers=compiler.programs,
)
