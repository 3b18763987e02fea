"""The sum of an array."""

from reducelab.ops.op import Op


class Sum(Op):
    name = "sum"
    probe_sizes = (0, 1, 2, 33, 255, 256, 257, 1000, 4097, 2**16 + 1, 2**19 + 3)
    drives_simulation = True
