about: >-
  A stable sort groups the values by bin, and one block adds each bin's stretch in a fixed order.
  There are no atomics, so the bits repeat; the sort costs many passes over the data. This is how
  deterministic modes in libraries work.
family: sorting
repeats: runs
block: 1 if cpu else min(max_block, 32 if n < 256 * bins else 256 if n < 2 ^ 16 * bins else 1024)
grid: bins
stages:
  - {kernel: reduce_bins, args: [x, index, n, out]}
opencl:
  block: 1 if cpu else 32 if n < 256 * bins else 256
  stages:
    - {kernel: reduce_bins, args: [x, index, n, out, {local: block * accsize}]}
