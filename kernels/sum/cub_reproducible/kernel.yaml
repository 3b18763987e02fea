like: ../cub
about: >-
  CUB's gpu_to_gpu mode, which promises the same bits on every GPU. It adds in a few bins set by
  the largest value, so it repeats without being exact: what falls below the bins is lost.
reference: false
repeats: devices
dtypes: [float32, float64]
