like: ../interleaved
about: >-
  The second rung: the lower half of the cells adds the upper half. The working threads are now
  neighbours, so whole warps retire and shared-memory banks never conflict. Each thread still
  loads one element and then waits at eight barriers.
