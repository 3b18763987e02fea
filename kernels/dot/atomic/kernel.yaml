like: ../../sum/atomic
about: Every thread adds its product to one cell with an atomic. Right, slow, and different on every run.
