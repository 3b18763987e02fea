"""Fast, repeatable and accurate reductions, and the means to measure them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from reducelab import forks as forks  # it must be watching before the first fork

if TYPE_CHECKING:
    from reducelab.api import Segments, dot, mean, scatter_add, segment_sum, sum
    from reducelab.explanation import explain

__version__ = "0.1.0"
__all__ = ["Segments", "dot", "explain", "mean", "scatter_add", "segment_sum", "sum"]


def __getattr__(name: str) -> Any:
    """Load the API when it is first used, since every job of a sweep imports this package."""
    if name not in __all__:
        raise AttributeError(f"module 'reducelab' has no attribute '{name}'")
    room = "explanation" if name == "explain" else "api"
    globals()[name] = getattr(import_module(f"reducelab.{room}"), name)
    return globals()[name]
