like: ../atomic
about: >-
  An atomic per element that is also atomic against the CPU and other GPUs. It is needed only
  when they share the cell, and exists from sm_60: "atomicAdd_system is undefined" means that the
  compiler was left at an older default architecture.
backends: [cuda]
dtypes: [float32, float64, int32, int64]
