like: ../atomic
about: >-
  The atomic add is right, but every thread first sets the total to zero, so late threads erase
  the work of early ones. It passes while all the threads start together, and fails from the size
  at which they no longer do.
role: faulty
family: faulty
cure: atomic
out: {clear: never}
