"""The launch of the exact sums along an axis, which the whole sum also has for its views."""

from reducelab.catalogue.exact.axes import plan_axes as plan

__all__ = ["plan"]
