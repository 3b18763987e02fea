"""CUB's mode whose bits repeat on every GPU."""

from reducelab.backends.cuda.libraries.cub import device_reduce
from reducelab.backends.operation import Operation, Request


def make(request: Request) -> Operation:
    return device_reduce(request, "gpu_to_gpu", accumulator="binned")
