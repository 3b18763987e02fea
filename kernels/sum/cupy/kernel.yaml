about: cupy.sum. It calls CUB for some types, and is the reference where the CUB shim is not built.
role: baseline
family: libraries
reference: true
repeats: runs
backends: [cuda]
adapter: cupy
