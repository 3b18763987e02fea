"""What the kernel.py files that call one CUDA library share."""
