about: >-
  Each thread adds one row from end to end. It suits a great many short rows. On longer ones a
  warp's 32 loads are a row apart, and with few rows most of the device is idle.
family: rows
repeats: devices
accumulator: single
requires: [{that: inner == 1, reason: "it adds rows, so the axis must be the last"}]
block: 128
grid: ceil(outer / block)
stages:
  - {kernel: add_rows, args: [x, outer, length, out]}
