like: ../../sum/cupy
about: cuBLAS's own dot, with the result left on the device. cupy.dot takes another, slower path.
dtypes: [float32, float64]
