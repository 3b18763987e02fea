about: >-
  Every thread adds its element to one cell with an atomic. Nothing is lost, but the additions
  queue on that cell, their order changes from run to run, and the error is that of one long
  serial loop. OpenCL 1.2 has no float atomics, so there floats take a retry loop.
family: atomics
block: 256
grid: ceil(n / block)
out: {clear: always}
stages:
  - {kernel: reduce, args: [inputs, n, out]}
