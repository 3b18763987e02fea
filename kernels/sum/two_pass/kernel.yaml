about: >-
  Each block leaves a partial, and a second launch of one block adds the partials. A block's
  barrier does not span the grid, but the end of a launch does. The order is fixed for a given
  grid, so the bits repeat from run to run.
family: finishing
repeats: runs
block: 256
grid: max(1, min(ceil(n / block), 8 * units))
buffers:
  partials: {type: accumulator, count: grid}
stages:
  - {kernel: reduce, args: [inputs, n, partials]}
  - {kernel: finish, args: [partials, grid, out], grid: 1}
opencl:
  stages:
    - {kernel: reduce, args: [inputs, n, partials, {local: block * accsize}]}
    - {kernel: finish, args: [partials, grid, out, {local: block * accsize}], grid: 1}
