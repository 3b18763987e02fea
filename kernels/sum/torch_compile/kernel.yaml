about: torch.sum under torch.compile, which writes Triton kernels for each size.
role: baseline
family: libraries
repeats: runs
arrays: torch
each_size: true
backends: [cuda]
dtypes: [float16, bfloat16, float32, float64]
accumulator: single
