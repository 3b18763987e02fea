"""Fast, repeatable and accurate reductions, and the means to measure them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from reducelab import forks as forks  # it must be watching before the first fork
from reducelab.version import __version__ as __version__

if TYPE_CHECKING:
    from reducelab.api import Segments, dot, mean, scatter_add, segment_sum, sum
    from reducelab.api.totals import Accumulator, get_include
    from reducelab.diagnose.function import check
    from reducelab.explanation import explain

__all__ = [
    "Accumulator",
    "Segments",
    "check",
    "dot",
    "explain",
    "get_include",
    "mean",
    "scatter_add",
    "segment_sum",
    "sum",
]
_ROOMS = {
    "check": "diagnose.function",
    "explain": "explanation",
    "Accumulator": "api.totals",
    "get_include": "api.totals",
}


def _load(name: str) -> Any:
    """Load the API when it is first used, since every job of a sweep imports this package."""
    if name not in __all__:
        raise AttributeError(f"module 'reducelab' has no attribute '{name}'")
    room = _ROOMS.get(name, "api")
    globals()[name] = getattr(import_module(f"reducelab.{room}"), name)
    return globals()[name]


if not TYPE_CHECKING:  # or a type checker would pass any misspelt name
    __getattr__ = _load
