like: ../../sum/numpy
about: >-
  numpy.sum along the axis on one core, and the reference on a CPU. It adds a row pairwise, but a
  column from top to bottom.
