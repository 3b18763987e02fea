like: ../../sum/numpy
about: numpy.add.at on one core, first element to last, and the reference on a CPU.
