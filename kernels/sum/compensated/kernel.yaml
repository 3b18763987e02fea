like: ../two_pass
about: >-
  Compensated summation, after Kahan and Neumaier: each addition's rounding error is computed
  exactly and kept in a second accumulator, through the tree as well. The result is about as good
  as working in twice the precision, so it fails only on badly cancelling data.
family: accurate
dtypes: [float16, bfloat16, float32, float64]
buffers:
  partials: {type: accumulator, count: 2 * grid}
stages:
  - {kernel: reduce, args: [inputs, n, partials, {local: 2 * block * accsize}]}
  - {kernel: finish, args: [partials, grid, out, {local: 2 * block * accsize}], grid: 1}
opencl: {}
# The error terms are right only if each operation is rounded as it is written.
fma: false
