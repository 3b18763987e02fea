"""CUB's segmented sum, with a segment for each row."""

from reducelab.backends.cuda.libraries.cub import device_reduce
from reducelab.backends.operation import Operation, Request
from reducelab.errors import Unsupported


def make(request: Request) -> Operation:
    sizes = request.problem.sizes()
    if sizes["inner"] > 1:
        raise Unsupported("it adds rows, so the axis must be the last")
    if sizes["length"] >= 2**31:
        raise Unsupported("CUB's segments of one size have fewer than 2^31 elements")
    return device_reduce(request, "run_to_run", counts=(sizes["outer"], sizes["length"]))
