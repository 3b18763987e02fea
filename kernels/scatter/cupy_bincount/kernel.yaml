like: ../cupy
about: >-
  cupy.bincount with weights. It first finds the largest index, which makes the host wait, and
  then adds in float64 with global atomics.
dtypes: [float16, float32, float64]
