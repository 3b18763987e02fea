like: ../../sum/numpy
about: >-
  numpy.add.at on one core, first row to last, and the reference on a CPU. It is given flat arrays,
  on which it is several times faster, and making their index is part of its time.
