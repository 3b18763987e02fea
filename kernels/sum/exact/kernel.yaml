about: >-
  The exact sum, rounded once to nearest even on the device. Terms are added as long integers, so
  the bits are the same for any order of the input, any launch and any device.
family: exact
exact: true
repeats: devices
dtypes: [float16, bfloat16, float32, float64]
result: input
accumulator_name: long integer
requires:
  - {that: n <= 2 ^ 40, reason: takes at most 2^40 terms}
buffers:
  scratch: {type: uint64, count: 136, clear: once}  # enough for every type
cuda:
  let:
    bin_bytes: 0 if float64 else 32 if float16 else 128  # for each thread
    tile_bytes: 32 if float64 else 64  # likewise
  block: 512 if local_bytes > 80000 else 256
  # A block for each tile until the chip is full, and threads enough for the part of a tile left.
  grid: >-
    max(1, min(ceil(n / block), max(16, ceil(n * itemsize / (tile_bytes * block))),
    (4 if float64 else 3) * units))
  stages:
    - kernel: exact_reduce
      args: [inputs, n, scratch, out, {local: ceil(block / 32) * 32 * bin_bytes}]
opencl:
  needs: [cl_khr_int64_base_atomics]
  let:
    # Some groups finish early. On a long input, further waves of them keep the chip full.
    waves: 1 if cpu else max(1, min(4, n // (2 ^ 18 * units)))
  defines:
    COPIES: 1 if cpu else 16 if float64 and local_bytes < 36000 else 32
    BINNED_ITEMS: block if 64 * block + 4096 <= local_bytes else 0
  block: 1 if cpu else min(512, max_block)
  grid: max(1, min(ceil(n / (2 ^ 14 if cpu else 8 * block)), (4 if cpu else 3) * waves * units))
  stages:
    - {kernel: exact_reduce, args: [inputs, n, scratch]}
    - {kernel: exact_finish, args: [scratch, out], grid: 1, block: 1}
