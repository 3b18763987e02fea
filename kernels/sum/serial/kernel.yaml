about: >-
  A plain C loop. It cannot race and always gives the same bits, but each addition rounds a total
  that keeps growing, so it is the least accurate order there is.
family: host
repeats: devices
dtypes: [float32, float64, int32, int64]
stages:
  - {kernel: reduce, args: [inputs, n, out]}
