like: ../../sum/cupy
about: cupy.sum along the axis. It calls CUB for rows of some types, and its own kernel otherwise.
