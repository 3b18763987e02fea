like: ../../sum/read_ceiling
about: Reads every value and index and adds nothing, which is about the least time that a scatter can take.
stages:
  - kernel: read_all
    args: [x, {scalar: first, type: uint64}, index, {scalar: n * indexsize, type: uint64}, out]
