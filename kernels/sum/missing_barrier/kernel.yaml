like: ../sequential
about: >-
  The shared-memory tree with no barrier between its steps. A thread may add a cell that another
  warp has not finished. Within one warp the lanes keep step, so it passes on 32 elements.
role: faulty
family: faulty
cure: sequential
repeats: never
