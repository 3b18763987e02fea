like: ../../scatter/cupy
