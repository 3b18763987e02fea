"""OpenCL, through PyOpenCL."""

import os

# PyOpenCL reads this as it is imported. Its caches save us next to nothing, since drivers keep
# their own, and it fails outright where they are damaged or cannot be written.
os.environ.setdefault("PYOPENCL_NO_CACHE", "1")
