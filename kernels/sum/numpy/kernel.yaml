about: numpy.sum on one core, and the reference on a CPU. It adds pairwise, so its error is small.
role: baseline
family: libraries
reference: true
repeats: runs
backends: [opencl, host]
cpu_only: true
prebuilt: true
