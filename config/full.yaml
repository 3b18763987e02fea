# The published sweep: snakemake --cores all --configfile config/full.yaml
# Keys that are left out keep their values from config.yaml.

architectures: [sm_50, sm_60, sm_70, sm_75, sm_80, sm_86, sm_89, sm_90, sm_100, sm_120]
architecture_variants: [all]

experiments:
  # The default sweep, whose results are reused if it has been run.
  - sum-speed
  - sum-host
  - sum-error
  - sum-conditioning
  - sum-dtypes
  - dot
  - scatter
  - axis-sum
  - axis-sum-large
  - segment-sum
  - segment-sum-large
  - changing-total
  - racy-dot
  - cleared-total
  - which-race
  - error-growth
  - other-atomics
  - blending
  - blending-bins
  - simulation

  - name: sum-speed-float64
    measure: [time]
    variants: [atomic, sequential, block_atomic, two_pass, compensated, tuned, exact,
      cub_reproducible]
    backends: &devices [cuda, opencl]
    dtypes: [float64]
    sizes: [2^12, 2^16, 2^20, 2^24, 2^28]

  - name: sum-speed-others
    measure: [time]
    variants: [tuned, exact, torch]
    backends: *devices
    dtypes: [float16, bfloat16, int32, int64]
    sizes: [2^20, 2^28]

  # The exact sum must be as fast on data that spans the type's range.
  - name: sum-speed-wide-data
    measure: [time]
    variants: [tuned, exact, cub_reproducible]
    backends: *devices
    dtypes: &floats [float16, bfloat16, float32, float64]
    datasets: [wide]
    sizes: [2^20, 2^24, 2^28]

  - name: sum-past-2-to-the-31
    measure: [time]
    variants: [interleaved, sequential, several_per_thread, warp_shuffle, block_atomic, two_pass,
      last_block, compensated, wide, tuned, exact, cub_reproducible]
    backends: *devices
    datasets: [ones]
    sizes: [2^31 + 5]

  - name: sum-error-by-size
    measure: [accuracy, determinism]
    variants: [atomic, sequential, block_atomic, two_pass, compensated, wide, tuned, exact, cub,
      cub_atomic, cub_reproducible]
    backends: *devices
    dtypes: *floats
    datasets: [uniform, normal]
    sizes: [2^10, 2^14, 2^18, 2^22]
    runs: 5

  - name: sum-conditioning-float64
    measure: [accuracy]
    variants: [atomic, sequential, two_pass, compensated, tuned, exact, cub, cub_atomic,
      cub_reproducible]
    backends: *devices
    dtypes: [float64]
    datasets: ["cancelling:1e4", "cancelling:1e10", "cancelling:1e16", "cancelling:1e22",
      "cancelling:1e28", "values:2^200,1,-2^200", "values:2^53,1,2^-60",
      "values:2^1023,2^1023,-2^1023", "values:1e300", "values:inf,-inf"]
    sizes: [2^16]

  - name: sum-older-code
    measure: [time]
    variants: [atomic, block_atomic, tuned, exact]
    backends: [cuda]
    build_for: [compute_75]
    sizes: [2^22]

  - name: dot-speed
    op: dot
    measure: [time]
    variants: [last_block, tuned, tuned_no_fma, exact, torch]
    backends: [cuda]
    dtypes: &main [float32, float64]
    datasets: [normal, wide]
    sizes: [2^24, 2^28]

  - name: dot-error
    op: dot
    measure: [accuracy, determinism]
    variants: [serial, two_pass, two_pass_no_fma, compensated, wide, tuned, exact, cublas]
    dtypes: *floats
    datasets: [normal, wide, "cancelling:1e4", "cancelling:1e9", "cancelling:1e16"]
    sizes: [2^16]
    runs: 5

  - name: scatter-speed
    op: scatter
    measure: [time]
    variants: [atomic, block_copy, warp_aggregated, sort_reduce, fixed_point, tuned, exact,
      exact_atomic, torch, torch_bincount, torch_deterministic]
    backends: [cuda]
    sizes: [2^26]
    bins: [16, 1024, 2^20]
    run_seconds: 0.8

  # The exact scatter's slowest case: its totals outgrow the cache.
  - name: scatter-many-bins
    op: scatter
    measure: [time]
    variants: [atomic, tuned, exact, torch_deterministic]
    backends: [cuda]
    dtypes: *main
    datasets: [normal, wide]
    sizes: [10^7]
    bins: [10^6]

  - name: scatter-skew
    op: scatter
    measure: [time, accuracy, determinism]
    variants: [atomic, block_copy, warp_aggregated, sort_reduce, fixed_point, tuned, exact,
      exact_atomic, torch, torch_bincount]
    backends: *devices
    sizes: [2^20]
    bins: [1, 1024]
    skews: [uniform, zipf, single, sorted]
    index_dtypes: [int64]
    runs: 5

  - &rows
    name: axis-sum-rows
    op: axis_sum
    measure: [time]
    variants: [thread_per_row, warp_per_row, block_per_row, split, exact, torch_compile]
    backends: [cuda]
    dtypes: &three [float32, bfloat16, float64]
    shapes: [64 x 4096, 16384 x 4096, 2048 x 50304, 2^19 x 128, 2^22 x 16, 256 x 2^18,
      10007 x 1001, 333333 x 77, 5000011 x 3, 7 x 3000017]

  - <<: *rows
    name: axis-sum-columns
    variants: [thread_per_column, split, exact, torch_compile]
    shapes: [16384 x 4096, 2^19 x 128, 512 x 2^17, 10007 x 1001, 5000011 x 3, 7 x 3000017]
    axes: [0]

  - <<: *rows
    name: axis-sum-middle
    variants: [thread_per_column, split, exact, torch_compile]
    shapes: [32 x 2048 x 768, 129 x 1001 x 35]
    axes: [1]

  - <<: *rows
    name: axis-sum-wide-data
    variants: [exact, torch_compile]
    datasets: [wide]
    shapes: [16384 x 4096, 2^19 x 128]
    axes: [1, 0]

  - name: axis-sum-error
    op: axis_sum
    measure: [accuracy, determinism]
    variants: [atomic, thread_per_row, warp_per_row, block_per_row, thread_per_column, split, exact,
      cub, cupy, torch, torch_compile, numpy]
    dtypes: *three
    datasets: &hard [normal, wide, "cancelling:1e9"]
    shapes: [512 x 4099]
    axes: [1, 0]
    runs: 5

  # Every term has a partner that cancels it, which is the exact kernels' slowest case.
  - name: axis-sum-cancelling
    op: axis_sum
    measure: [time]
    variants: [exact, torch_compile]
    backends: [cuda]
    dtypes: *three
    datasets: [normal, "cancelling:1e30"]
    shapes: [4096 x 4096]
    axes: [1, 0]

  - name: axis-sum-host
    op: axis_sum
    measure: [time]
    variants: [exact]
    backends: [host]
    dtypes: *main
    shapes: [4096 x 4096, 2^20 x 16]
    axes: [1, 0]
    run_seconds: 1

  # The messages of a citation graph's edges, added at their ends.
  - &segments
    name: segment-sum-graph
    op: segment_sum
    measure: [time]
    variants: [atomic, exact, torch_deterministic, torch_compile]
    backends: [cuda]
    dtypes: *three
    skews: [uniform, zipf]
    index_dtypes: [int64]
    run_seconds: 0.8
    sizes: [1166243]
    widths: [128]
    bins: [169343]

  - {<<: *segments, name: segment-sum-long, sizes: [10^7], widths: [32], bins: [200000]}
  - {<<: *segments, name: segment-sum-tokens, sizes: [65536], widths: [768], bins: [50257]}
  - {<<: *segments, name: segment-sum-crowded, sizes: [4 * 10^6], widths: [64], bins: [10000]}
  - {<<: *segments, name: segment-sum-small, sizes: [10556], widths: [16], bins: [2708]}
  - {<<: *segments, name: segment-sum-narrow, sizes: [10^7], widths: [4], bins: [10^6]}
  - {<<: *segments, name: segment-sum-odd, sizes: [300007], widths: [3, 77], bins: [9, 70001]}

  - <<: *segments
    name: segment-sum-wide-data
    datasets: [wide]

  - <<: *segments
    name: segment-sum-cancelling
    datasets: [normal, "cancelling:1e30"]
    sizes: [2^18]
    widths: [64]
    bins: [1000]

  - name: segment-sum-error
    op: segment_sum
    measure: [accuracy, determinism]
    variants: [atomic, exact, torch, torch_scatter_add, torch_deterministic, torch_compile, cupy,
      numpy]
    dtypes: *three
    datasets: *hard
    sizes: [30011]
    widths: [35]
    bins: [1009]
    skews: [uniform, zipf]
    index_dtypes: [int64]
    runs: 5

  - name: blending-large
    question: 5
    measure: [time, determinism]
    variants: &blending [blend, serial, atomic]
    sizes: [2^20]
    runs: 20
    repeat_seconds: 0.5
    run_seconds: 1

  - name: blending-bins-large
    question: 5
    op: scatter
    measure: [time, determinism]
    variants: *blending
    sizes: [2^22]
    runs: 20
    repeat_seconds: 0.5
    run_seconds: 1

  - name: sum-python
    measure: [time, accuracy, determinism]
    variants: [tuned, exact, torch, triton, jax, torch_compile]
    backends: [cuda]
    sizes: [2^20, 2^24]
    runs: 5

  - name: dot-python
    op: dot
    measure: [time, accuracy, determinism]
    variants: [tuned, exact, triton, jax, torch_compile]
    backends: [cuda]
    sizes: [2^24]
    runs: 5

  - name: scatter-python
    op: scatter
    measure: [time, accuracy, determinism]
    variants: [tuned, exact, triton, jax, torch_compile]
    backends: [cuda]
    sizes: [2^22]
    runs: 5

  - name: sum-exact-host
    measure: [time, accuracy, determinism]
    variants: [exact, xsum, fsum]
    backends: [host]
    dtypes: [float64]
    datasets: [normal, wide]
    sizes: [2^20]
    run_seconds: 2
    runs: 3
