"""The launches of the exact sums of rows into bins, which a sparse scatter also has."""

from reducelab.catalogue.exact.segments import plan_segments as plan

__all__ = ["plan"]
