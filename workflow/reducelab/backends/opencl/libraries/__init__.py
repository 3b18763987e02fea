"""What the kernel.py files that call one OpenCL library share."""
