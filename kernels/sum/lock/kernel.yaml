like: ../atomic
about: >-
  A spin lock around a plain addition. It works for any type and any update, and is the slowest
  way there is: one addition at a time, each a few round trips to memory, while every other
  thread hammers the lock.
buffers:
  lock: {type: uint32, count: 1, clear: always}
stages:
  - {kernel: reduce, args: [inputs, n, lock, out]}
opencl:
  needs: [device_fence]
