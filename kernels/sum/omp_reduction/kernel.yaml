like: ../serial
about: >-
  OpenMP's reduction clause: a private total for each thread, combined at the end. The standard
  leaves the order of combining open, so the last bits may vary.
repeats: never
flags: [-fopenmp]
defines: {THREADS: units}
