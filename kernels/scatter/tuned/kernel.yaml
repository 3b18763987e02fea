about: >-
  The fastest plain scatter here. While the bins fit in shared memory each block keeps several
  copies of them, so that the lanes of a warp seldom meet; beyond that it uses global atomics.
  The order of additions varies. 16-bit floats are added in float32.
family: tuned
accumulator: single
let:
  room: (local_bytes if cpu else min(local_bytes, 2 ^ 16)) - 1024
  shared: bins * accsize <= local_bytes - 1024 and n >= bins
  copies: 1 if cpu else 2 ^ floor(log2(max(1, min(32, room / (2 * bins * accsize)))))
  resident: max(1, min(4, local_bytes // (copies * bins * accsize + 1024)))
block: min(max_block, 512 if resident > 2 or not shared else 1024)
grid: max(1, min(ceil(n / max(8 * block, copies * bins if shared else 0)), (resident if shared else 4) * units))
out: {clear: always}
stages:
  - kernel: scatter_shared
    when: shared
    args: [x, index, n, bins, {scalar: copies, type: uint32}, out, {local: copies * bins * accsize}]
  - {kernel: scatter_global, when: not shared, args: [x, index, n, out]}
opencl:
  block: 1 if cpu else min(max_block, 512)
  fixed_block: true
  grid: max(1, min(ceil(n / max(2 ^ 14 if cpu else 8 * block, copies * bins if shared else 0)), (1 if cpu else 4) * units))
