like: ../omp_reduction
about: >-
  OpenMP with an atomic per element. It is right, and far slower than the serial loop, because the
  cores pass one cache line back and forth.
