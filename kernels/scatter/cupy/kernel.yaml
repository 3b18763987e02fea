like: ../../sum/cupy
about: cupy.add.at into zeroed bins, which is a global atomic per element.
repeats: never
dtypes: [float16, float32, float64, int32]
