about: pyopencl.array.sum, a generated two-launch reduction, and the reference on an OpenCL GPU.
role: baseline
family: libraries
reference: true
repeats: runs
backends: [opencl]
dtypes: [float32, float64, int32, int64]
