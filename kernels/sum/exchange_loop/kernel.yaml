like: ../atomic
about: >-
  Floats added with atomic exchange alone, the workaround for GPUs from before float atomics.
  Contenders merge their values instead of discarding their work, so it copes with contention far
  better than compare-and-swap. The order of additions varies.
accumulator: single
