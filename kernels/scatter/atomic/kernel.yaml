about: >-
  Every thread adds its value to its bin in global memory with an atomic. With many bins, few
  threads meet and this is hard to beat; with few bins, or skewed ones, they all queue.
family: atomics
block: 256
grid: ceil(n / block)
out: {clear: always}
stages:
  - {kernel: scatter, args: [x, index, n, out]}
