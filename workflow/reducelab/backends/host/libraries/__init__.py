"""What the kernel.py files that call one library on the host share."""
