"""CUDA, through CuPy and NVRTC."""
