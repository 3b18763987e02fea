about: >-
  The exact sums along an axis, each rounded once to nearest even on the device. An interval round
  each total settles nearly all of them, and the rest are added again as long integers. The bits
  are the same for any order of the terms, any batch, any launch and any device.
family: exact
exact: true
repeats: devices
dtypes: [float16, bfloat16, float32, float64]
result: input
accumulator_name: enclosure, then long integer
raw_bits: true
