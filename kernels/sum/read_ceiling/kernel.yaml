about: >-
  Reads every byte of the input and adds nothing: about the least time that any reduction of it
  can take. The same kernel, run over a buffer larger than the cache, makes the cache cold.
role: ceiling
family: ceiling
reference: true
let: {first: n * itemsize}
block: 1 if cpu else min(512, max_block)
grid: max(1, min(ceil(first / (2 ^ 18 if cpu else 16 * block)), 4 * units))
stages:
  - {kernel: read_all, args: [x, {scalar: first, type: uint64}, x, {scalar: 0, type: uint64}, out]}
cuda:
  grid: max(1, min(ceil(first / (64 * block)), resident * units))
opengl:
  block: 256
  grid: max(1, min(ceil(first / (2 ^ 20 if cpu else 128 * block)), 65535))
host:
  flags: [-fopenmp]
  defines: {THREADS: units}
