about: >-
  The exact scatter-add, each bin rounded once to nearest even on the device. Values are added as
  long integers, in shared memory while the bins are few, so the bits are the same for any order
  of the input, any launch and any device.
family: exact
exact: true
repeats: devices
dtypes: [float16, bfloat16, float32, float64]
result: input
accumulator_name: long integer
raw_bits: true
requires:
  - {that: n <= 2 ^ 39, reason: takes at most 2^39 values}
buffers:
  bad_index: {type: uint32, count: 1, clear: always}
