like: ../../sum/triton
about: A Triton kernel with a global atomic per element, where Triton and PyTorch are installed.
repeats: never
dtypes: [float32, float64]
parameters:
  BLOCK: [1024, 256, 4096]
  num_warps: [4, 8]
