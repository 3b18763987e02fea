# The default sweep. README.md beside this file explains each key.
# Yours need hold only the keys that it changes: snakemake --cores 1 --configfile mine.yaml

devices: [auto]
targets:
  - name: local
kernels: []
data: []
indices: []
only: []

architectures: [sm_50, sm_60, sm_70, sm_75, sm_80, sm_86, sm_90, sm_100, sm_120]
architecture_variants: []

seed: 0
cell_seconds: 0.04
repeat_seconds: 0.04
run_seconds: 0.1
timeout_seconds: 20
cpu_max_n: 2^24

experiments:
  - name: sum-speed
    measure: [time]
    variants: &sums [atomic, cas_loop, interleaved, sequential, several_per_thread, warp_shuffle,
      block_atomic, two_pass, last_block, compensated, wide, tuned, exact, cub, cub_atomic,
      cub_reproducible, cupy, torch, pyopencl, numpy]
    backends: &devices [cuda, opencl]
    sizes: [2^12, 2^16, 2^20, 2^24, 2^28]
    caches: [cold, warm]

  # What reducelab.sum runs on a NumPy array.
  - name: sum-host
    measure: [time, accuracy, determinism]
    variants: [exact]
    backends: [host]
    sizes: [2^16, 2^24]
    runs: 3

  - name: sum-error
    measure: [accuracy, determinism]
    variants: *sums
    backends: *devices
    datasets: [uniform, normal, wide]
    sizes: [2^20]
    runs: 10

  - name: sum-conditioning
    measure: [accuracy]
    variants: *sums
    backends: *devices
    datasets: ["cancelling:1e2", "cancelling:1e5", "cancelling:1e8", "cancelling:1e12",
      "values:2^40,1,-2^40", "values:2^24,1,2^-40", "values:2^127,2^127,-2^127",
      "values:2^-149,2^-149,2^-149", "values:inf,1"]
    sizes: [2^16]

  - name: sum-dtypes
    measure: [time, accuracy, determinism]
    variants: [tuned, exact, cub_reproducible]
    backends: *devices
    dtypes: [float16, bfloat16, float64, int32, int64]
    sizes: [2^24]
    runs: 5

  - name: dot
    op: dot
    measure: [time, accuracy, determinism]
    variants: [two_pass, two_pass_no_fma, compensated, tuned, exact]
    backends: *devices
    sizes: [2^20, 2^24]
    cpu_max_n: 2^20
    runs: 5

  - name: scatter
    op: scatter
    measure: [time, accuracy, determinism]
    variants: [atomic, block_copy, warp_aggregated, fixed_point, tuned, exact, torch,
      torch_bincount, torch_deterministic]
    backends: *devices
    sizes: [2^18, 2^22]
    cpu_max_n: 2^18
    bins: [16, 2^16]
    skews: [uniform, zipf]
    runs: 5

  - &axis-sum
    name: axis-sum
    op: axis_sum
    measure: [time, accuracy, determinism]
    variants: [warp_per_row, block_per_row, thread_per_column, split, exact]
    backends: *devices
    shapes: [256 x 1024]
    axes: [1, 0]
    cpu_max_n: 2^18
    runs: 5

  - {<<: *axis-sum, name: axis-sum-large, measure: [time], shapes: [4096 x 4096]}

  - &segment-sum
    name: segment-sum
    op: segment_sum
    measure: [time, accuracy, determinism]
    variants: [atomic, exact, torch_deterministic]
    backends: *devices
    sizes: [2^12]
    widths: [64]
    skews: [uniform, zipf]
    index_dtypes: [int64]
    cpu_max_n: 2^18
    runs: 5

  - {<<: *segment-sum, name: segment-sum-large, measure: [time], sizes: [2^18], bins: [2^14]}

  # 1,000 blocks of 1,024 threads each add their thread index, or 1.
  - name: changing-total
    question: 1
    measure: [time, determinism]
    variants: [atomic, atomic_system, exact_atomic, two_pass, exact]
    backends: *devices
    dtypes: [float32, float64]
    datasets: ["sawtooth:1024", ones]
    sizes: [1000 * 1024]
    block: 1024
    runs: 100
    repeat_seconds: 0.5

  - name: racy-dot
    question: 2
    op: dot
    measure: [time, accuracy, determinism]
    variants: [racy_thread, racy_block, grid_rounded_down, atomic, block_atomic, two_pass]
    backends: *devices
    datasets: [ones]
    sizes: [256, 1000, 2^12, 2^14, 10^6]

  - name: cleared-total
    question: 3
    measure: [time, accuracy, determinism]
    variants: [clear_in_kernel, atomic]
    backends: *devices
    dtypes: [float64]
    datasets: [ramp]
    sizes: [2^8, 2^10, 2^12, 2^14, 10^5]
    run_seconds: 1

  - name: which-race
    question: 4
    measure: [time, accuracy, determinism]
    variants: [elementwise, racy_thread, racy_block, missing_barrier, grid_rounded_down, atomic,
      block_atomic, sequential, serial, omp_racy, omp_atomic, omp_reduction]
    dtypes: [int32]
    datasets: [ones]
    sizes: [32, 1000, 2^14, 2^20]
    runs: 100

  - name: error-growth
    question: 5
    measure: [accuracy]
    variants: [serial, atomic, block_atomic, sequential, two_pass, compensated, tuned, exact]
    datasets: [uniform]
    sizes: [2^8, 2^9, 2^10, 2^11, 2^12, 2^13, 2^14, 2^15, 2^16, 2^17, 2^18, 2^19, 2^20, 2^21, 2^22,
      2^23, 2^24]
    cpu_max_n: 2^22

  - name: other-atomics
    question: 5
    measure: [time, accuracy, determinism]
    variants: [atomic, atomic_native, atomic_system, cas_loop, exchange_loop, lock, fixed_point,
      exact]
    backends: *devices
    datasets: [uniform]
    sizes: [2^10, 2^13, 2^16]

  # OpenGL's blending, beside a loop on the host and an atomic.
  - name: blending
    question: 5
    measure: [time, determinism]
    variants: &blending [blend, serial, atomic]
    sizes: [2^16]
    caches: [warm]
    runs: 10

  - name: blending-bins
    question: 5
    op: scatter
    measure: [time, determinism]
    variants: *blending
    sizes: [2^16]
    caches: [warm]
    runs: 10

  - name: simulation
    question: 5
    measure: [simulation]
    variants: [atomic, two_pass]
    backends: *devices
    datasets: [uniform]
    sizes: [2^14]
