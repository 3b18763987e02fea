about: >-
  The ladder's first rung: each block adds its elements as a binary tree in shared memory, and the
  kernel is launched again on the blocks' totals until one is left. The tree gives a fixed order
  and an error that grows with log n. It is slow because the working threads are scattered over
  every warp.
family: ladder
repeats: runs
block: 256
grid: max(1, ceil(n / block))
fold: true
stages:
  - {kernel: reduce, args: [x, n, out, {local: block * accsize}]}
