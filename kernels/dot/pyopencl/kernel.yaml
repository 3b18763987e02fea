like: ../../sum/pyopencl
about: pyopencl.array.dot, a generated two-launch reduction, and the reference on an OpenCL GPU.
