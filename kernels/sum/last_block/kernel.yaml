like: ../two_pass
about: >-
  One launch does the work of two: each block stores its partial and takes a ticket, and the block
  with the last ticket adds them all, in index order. The bits repeat from run to run.
buffers:
  partials: {type: accumulator, count: grid}
  ticket: {type: uint32, count: 1, clear: once}
stages:
  - {kernel: reduce, args: [inputs, n, partials, ticket, out]}
opencl:
  needs: [device_fence]
  stages:
    - {kernel: reduce, args: [inputs, n, partials, ticket, out, {local: block * accsize}]}
