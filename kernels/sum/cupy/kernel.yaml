about: cupy.sum. It calls CUB for some types, and is the reference where there is no nvcc to build `cub`.
role: baseline
family: libraries
reference: true
repeats: runs
backends: [cuda]
