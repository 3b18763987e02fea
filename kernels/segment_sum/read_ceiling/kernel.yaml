like: ../../sum/read_ceiling
about: Reads every value and index and writes no bins, so no sum of rows into bins can take much less time.
stages:
  - kernel: read_all
    args: [x, {scalar: first, type: uint64}, index, {scalar: rows * indexsize, type: uint64}, out]
