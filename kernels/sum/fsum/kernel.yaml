like: ../xsum
about: math.fsum on one core. It keeps a list of partial sums that do not overlap, and returns a float64.
accumulator_name: list of float64
dtypes: [float32, float64]
