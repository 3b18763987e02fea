about: >-
  Each thread adds one column from top to bottom, so a warp loads neighbours. It is hard to beat
  where there are enough columns to fill the device, and very slow on a few tall ones.
family: columns
repeats: devices
accumulator: single
requires: [{that: inner > 1, reason: "it adds columns, so the axis must not be the last"}]
block: 128
grid: ceil(outer * inner / block)
stages:
  - {kernel: add_columns, args: [x, outer, length, inner, out]}
