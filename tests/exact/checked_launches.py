"""A small launch of each exact kernel on one backend, for a race or memory checker to watch."""

import sys

import numpy as np

from exact.support import as_gpu, check, hard_input
from exact.test_exact_shapes import AXIS_CASES, BIN_CASES, check_axes, check_bins
from reducelab.backends import list_devices, open_device


def main(backend, size, *dtypes):
    usable = [info for info in list_devices(backend) if info.status == "ok"]
    device = as_gpu(open_device(max(usable, key=lambda info: "Oclgrind" in info.platform)))
    n = int(size)
    for dtype in dtypes:
        for op in ("sum", "dot"):
            check(device, hard_input(op, dtype, n))
        for bins in (3, n // 16, n // 15):  # many copies, one copy or slices, and global atomics
            arrays = hard_input("scatter", dtype, n, bins)
            arrays["x"][7] = np.inf
            check(device, arrays, bins)
    every = backend == "cuda"  # Oclgrind is slow
    for name, case in AXIS_CASES.items():
        if every or name in ("short rows", "columns in pieces", "channels"):
            check_axes(device, *case)
    for name, case in BIN_CASES.items():
        if every or name == "skewed":
            check_bins(device, *case)
    print("checked", device.info.platform)


if __name__ == "__main__":
    if sys.argv[1] == "cuda":
        import cupy

        cupy.cuda.set_allocator(None)  # a pool would hide a read past the end of an array
    main(*sys.argv[1:])
