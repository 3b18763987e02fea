like: ../../sum/exact_atomic
about: >-
  `atomic`, cured by the header for your own kernels: every thread adds its value to its bin's long
  integer, and a second launch rounds those. The time includes clearing and reading them all.
