about: Two launches of one Triton kernel, where Triton and PyTorch are installed. Each program adds tiles in turn.
role: baseline
family: libraries
repeats: runs
arrays: torch
backends: [cuda]
dtypes: [float16, bfloat16, float32, float64]
accumulator: single
parameters:
  BLOCK: [4096, 1024, 2048, 8192]
  num_warps: [8, 4, 16]
