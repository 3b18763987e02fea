"""A sum in a CuPy RawKernel, and one that rounds its grid down."""

import cupy

SOURCE = """
extern "C" __global__ void add_each(const float *x, float *total, int n)
{
    int at = blockIdx.x * blockDim.x + threadIdx.x;
    if (at < n) atomicAdd(total, x[at]);
}"""
add_each = cupy.RawKernel(SOURCE, "add_each")


def sound(x, spare=255):
    total = cupy.zeros(1, x.dtype)
    add_each(((len(x) + spare) // 256,), (256,), (x, total, cupy.int32(len(x))))
    return total


def short(x):
    return sound(x, spare=0)
