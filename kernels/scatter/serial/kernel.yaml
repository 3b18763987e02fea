like: ../../sum/serial
about: A plain C loop, which adds each value to its bin, first to last.
out: {clear: always}
stages:
  - {kernel: scatter, args: [x, index, n, out]}
