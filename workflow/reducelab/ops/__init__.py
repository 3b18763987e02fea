"""The operations, a module each, and the problems and inputs that are made of them."""

from reducelab.ops.axis_sum import AxisSum
from reducelab.ops.dot import Dot
from reducelab.ops.op import Op
from reducelab.ops.scatter import Scatter
from reducelab.ops.segment_sum import SegmentSum
from reducelab.ops.sum import Sum

OPS: dict[str, Op] = {op.name: op for op in (Sum(), Dot(), Scatter(), AxisSum(), SegmentSum())}
