"""CUB's default mode, whose bits repeat on one GPU."""

from reducelab.backends.cuda.libraries.cub import device_reduce
from reducelab.backends.operation import Operation, Request


def make(request: Request) -> Operation:
    return device_reduce(request, "run_to_run")
