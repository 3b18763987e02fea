like: ../../sum/torch
about: torch.dot, where PyTorch is installed. It calls cuBLAS, also for 16-bit floats.
dtypes: [float16, bfloat16, float32, float64]
