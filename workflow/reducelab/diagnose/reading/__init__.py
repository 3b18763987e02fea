"""What a source file says: its kernels, their arguments, and how it launches them."""
