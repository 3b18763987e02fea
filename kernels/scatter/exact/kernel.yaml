about: >-
  The exact scatter-add, each bin rounded once to nearest even on the device. Values are added as
  long integers, in shared memory while the bins are few. With very many, they are grouped by bin
  instead. The bits are the same for any order of the input, any launch and any device.
family: exact
exact: true
repeats: devices
dtypes: [float16, bfloat16, float32, float64]
result: input
accumulator_name: long integer
raw_bits: true
requires:
  - {that: n <= 2 ^ 39, reason: takes at most 2^39 values}
