about: >-
  The exact sum, rounded once to nearest even on the device. Terms are added as long integers, so
  the bits are the same for any order of the input, any launch and any device.
family: exact
exact: true
repeats: devices
dtypes: [float16, bfloat16, float32, float64]
result: input
accumulator_name: long integer
raw_bits: true
requires:
  - {that: n <= 2 ^ 40, reason: takes at most 2^40 terms}
host:
  accumulator_name: enclosure, then long integer
