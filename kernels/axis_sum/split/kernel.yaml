about: >-
  Splits each sum among as many threads as it takes to fill the device, and joins the parts in a
  second launch. It repeats from run to run. But a smaller batch is split further, so a row's bits
  depend on how many rows came with it, as they do in most libraries.
family: columns
repeats: runs
accumulator: single
let:
  cells: outer * inner
  # No more parts than terms in a part, or the second launch would be the slow one.
  parts: max(1, min(ceil(2048 * units / cells), floor(length ^ 0.5)))
block: 128
grid: ceil(cells * parts / block)
buffers:
  partials: {type: accumulator, count: cells * parts}
stages:
  - kernel: add_parts
    args: [x, outer, length, inner, {scalar: parts, type: uint64}, partials]
  - kernel: join_parts
    args: [partials, outer, {scalar: parts, type: uint64}, inner, out]
    grid: ceil(cells / block)
