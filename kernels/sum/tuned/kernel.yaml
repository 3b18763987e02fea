about: >-
  The fastest plain reduction here. On a GPU, each thread keeps several 16-byte loads in flight and
  the grid just fills the chip; on a CPU, each core streams through stretches of its own. The order
  is fixed, so the bits repeat from run to run. 16-bit floats are added in float32.
family: tuned
repeats: runs
accumulator: single
cuda:
  parameters:
    THREADS: [0, 128, 256, 512, 1024]  # 0 chooses by the input's size
    LOADS: [4, 2, 8]
    WAVES: [1, 2, 4, 8]
  block: THREADS if THREADS else 512 if n * itemsize <= 2 ^ 22 else 1024
  grid: max(1, min(ceil(n * itemsize / (16 * LOADS * block)), WAVES * resident * units))
  buffers:
    partials: {type: accumulator, count: grid}
    ticket: {type: uint32, count: 1, clear: once}
  stages:
    - {kernel: reduce, args: [inputs, n, partials, ticket, out]}
opencl:
  parameters:
    ITEMS: [512, 64, 128, 256, 1024]
    GROUPS: [4, 1, 2, 8, 16]  # for each unit
  block: 1 if cpu else 2 ^ floor(log2(min(ITEMS, max_block)))
  grid: max(1, min(ceil(n * itemsize / (2 ^ 18 if cpu else 16 * block)), GROUPS * units))
  buffers:
    partials: {type: accumulator, count: grid}
  stages:
    - {kernel: reduce, args: [inputs, n, out, {local: block * accsize}], when: grid == 1}
    - {kernel: reduce, args: [inputs, n, partials, {local: block * accsize}], when: grid > 1}
    - {kernel: finish, args: [partials, grid, out, {local: block * accsize}], grid: 1, when: grid > 1}
