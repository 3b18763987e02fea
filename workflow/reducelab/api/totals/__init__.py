"""Exact totals that outlive a call: across chunks, across processes, and in users' own kernels."""

from reducelab.api.totals.accumulator import Accumulator
from reducelab.api.totals.header import get_include

__all__ = ["Accumulator", "get_include"]
