about: >-
  Every thread adds one value to its bin with an atomic, and neighbours take neighbouring values of
  one row. It is hard to beat on an even index. Under a skew the crowded bins queue, and the bits
  change from run to run.
family: atomics
block: 256
grid: ceil(n / block)
out: {clear: always}
stages:
  - {kernel: add_each, args: [x, index, n, width, out]}
