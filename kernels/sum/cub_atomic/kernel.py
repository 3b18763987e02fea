"""CUB's mode that promises nothing about the bits."""

from reducelab.backends.cuda.libraries.cub import device_reduce
from reducelab.backends.operation import Operation, Request


def make(request: Request) -> Operation:
    return device_reduce(request, "not_guaranteed")
