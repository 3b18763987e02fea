about: >-
  `atomic`, cured by the header for your own kernels: every thread adds its element to one long
  integer, and a second launch rounds that. In CUDA a warp pools its terms first.
family: exact
exact: true
repeats: devices
dtypes: [float16, bfloat16, float32, float64]
result: input
accumulator_name: long integer
raw_bits: true
block: 256
grid: ceil(n / block)
buffers:
  totals: {type: int64, count: bins * (68 if float64 else 4 if float16 else 11), clear: always}
stages:
  - {kernel: add_terms, args: [inputs, n, bins, totals]}
  - {kernel: round_totals, args: [totals, bins, out], grid: ceil(bins / block)}
