like: ../../sum/read_ceiling
about: Reads every byte of both inputs and adds nothing, which is about the least time that a dot product can take.
stages:
  - {kernel: read_all, args: [x, {scalar: first, type: uint64}, y, {scalar: first, type: uint64}, out]}
