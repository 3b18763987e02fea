about: >-
  The fastest plain scatter here. While the bins fit in shared memory each block keeps several
  copies of them, so that the lanes of a warp seldom meet; beyond that it uses global atomics.
  The order of additions varies. 16-bit floats are added in float32.
family: tuned
accumulator: single
out: {clear: always}
parameters:
  THREADS: [0, 128, 256, 512, 1024]  # 0 chooses by what fits
  MOST_COPIES: [32, 1, 4, 16]
  WAVES: [1, 2, 4]
opencl:
  fixed_block: true
