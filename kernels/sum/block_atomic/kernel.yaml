about: >-
  A tree in each block, then one atomic per block. It takes one launch, no scratch memory and a
  cleared total. It is fast, but the blocks arrive in any order, so the last bits of a float total
  change from run to run.
family: finishing
block: 256
grid: max(1, min(ceil(n / block), 8 * units))
out: {clear: always}
stages:
  - {kernel: reduce, args: [inputs, n, out]}
opencl:
  stages:
    - {kernel: reduce, args: [inputs, n, out, {local: block * accsize}]}
