"""The sum of the products of two arrays' elements."""

from reducelab.ops.op import Op


class Dot(Op):
    name = "dot"
    factors = ("x", "y")
