like: ../../sum/numpy
about: numpy.dot, which calls the BLAS that NumPy was built with, and the reference on a CPU.
dtypes: [float16, float32, float64, int32, int64]
