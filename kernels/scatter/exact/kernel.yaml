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
let:
  precision: 11 if float16 else 8 if bfloat16 else 24 if float32 else 53
  last_position: 30 if float16 else 2046 if float64 else 254
  full_digits: ceil((last_position + precision + 40) / 32)  # DIGITS in exact_terms.h
  bin_bytes: 4 * (2 * full_digits + 1)
  room: min(local_bytes, 2 ^ 20) - 1024
  slices: ceil(bins / (room // bin_bytes))
  slice_bytes: ceil(bins / slices) * bin_bytes
  shared: slices <= (1 if cpu else 12 if float64 else 5) and n >= 16 * bins
  copies: 1 if cpu else 2 ^ floor(log2(max(1, min(32, room / (2 * slice_bytes)))))
  # OpenCL reports what one group may use, which is far less than a multiprocessor has.
  resident: 4 if local_bytes < 2 ^ 16 else 2 if 2 * copies * slice_bytes <= room else 1
  close: not shared and not float64  # see exact_runs.h
  spacing: min(32, 64 - precision - ceil(log2(max(n, 1)))) if close else 32
  digits: last_position // max(spacing, 1) + 1 if close else full_digits
requires:
  - {that: n <= 2 ^ 39, reason: takes at most 2^39 values}
block: 1 if cpu else min(max_block, 256 if not shared else 1024 if local_bytes > 2 ^ 16 else 512)
grid: >-
  slices * max(1, min(ceil(n / max(2 ^ 14 if cpu else 8 * block, 8 * bins)), resident * units // slices))
  if shared else max(1, min(ceil(n / (2 ^ 14 if cpu else 4 * block)), (4 if cpu else 64) * units))
buffers:
  totals: {type: uint64, count: (1 + digits) * bins, clear: always}
  bad_index: {type: uint32, count: 1, clear: always}
stages:
  - kernel: exact_scatter_shared
    when: shared
    args: [x, index, n, bins, {scalar: slices, type: uint32}, {scalar: copies, type: uint32},
           totals, bad_index, {local: copies * slice_bytes}]
  - kernel: exact_scatter_global
    when: not shared
    args: [x, index, n, bins, {scalar: spacing, type: uint32}, totals, bad_index]
  - kernel: exact_round
    args: [totals, bins, {scalar: digits, type: uint32}, {scalar: spacing, type: uint32}, out]
    block: 1 if cpu else min(max_block, 256)
    grid: min(ceil(bins / (4096 if cpu else 256)), 32 * units)
opencl:
  needs: [cl_khr_int64_base_atomics]
