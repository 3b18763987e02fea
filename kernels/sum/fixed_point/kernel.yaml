about: >-
  Values are scaled to 64-bit integers and added with integer atomics, whose order cannot matter.
  A first pass chooses the scale from the largest value and from n, so no total can overflow.
  Anything below the scale's last bit is lost, and an infinity or NaN makes every result NaN.
family: atomics
repeats: devices
dtypes: [float16, bfloat16, float32, float64]
accumulator: single
accumulator_name: fixed point, 64 bits
block: 256
grid: max(1, min(ceil(n / block), 8 * units))
buffers:
  top: {type: int32, count: 1, clear: always}
  totals: {type: int64, count: bins, clear: always}
stages:
  - {kernel: find_top, args: [x, n, top]}
  - {kernel: accumulate, args: [inputs, n, top, totals], grid: ceil(n / block)}
  - {kernel: convert, args: [totals, bins, n, top, out], grid: ceil(bins / block)}
opencl:
  needs: [cl_khr_int64_base_atomics]
