about: >-
  Every thread adds one element to its total with an atomic. Along a row, a whole warp queues for
  one cell; down columns, each lane has its own. The bits change from run to run.
family: atomics
block: 256
grid: ceil(n / block)
out: {clear: always}
stages:
  - {kernel: add_each, args: [x, n, length, inner, out]}
