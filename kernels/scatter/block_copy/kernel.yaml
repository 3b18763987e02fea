like: ../atomic
about: >-
  Each block adds into its own copy of the bins in shared memory, then adds that copy to the
  global bins. Threads contend only within a block. The bins must fit in shared memory.
grid: max(1, min(ceil(n / (16 * block)), 8 * units))
stages:
  - {kernel: scatter, args: [x, index, n, bins, out, {local: bins * accsize}]}
