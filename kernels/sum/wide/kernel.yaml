like: ../two_pass
about: >-
  The two-launch sum with a wider accumulator: float32 for 16-bit floats, float64 for float32,
  int64 for int32. The loads set the pace, so the extra precision costs little unless the GPU's
  float64 is slow. The result stays in the wider type.
family: accurate
dtypes: [float16, bfloat16, float32, int32]
accumulator: wide
