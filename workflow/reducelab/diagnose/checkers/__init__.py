"""The tools that watch a kernel's memory accesses: Oclgrind and compute-sanitizer."""
