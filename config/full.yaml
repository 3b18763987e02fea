# The published sweep: snakemake --cores 1 --configfile config/full.yaml
# Keys that are left out keep their values from config.yaml.

architectures: [sm_50, sm_60, sm_70, sm_75, sm_80, sm_86, sm_89, sm_90, sm_100, sm_120]
architecture_variants: [all]

experiments:
  - name: sum-speed
    measure: [time]
    variants: [all]
    dtypes: &main [float32, float64]
    sizes: [2^12, 2^16, 2^20, 2^22, 2^24, 2^28]
    caches: [cold, warm]

  - name: sum-types
    measure: [time]
    variants: &main-sums [atomic, sequential, block_atomic, two_pass, compensated, wide, tuned,
      exact, cub, cub_reproducible, cupy, torch, pyopencl, numpy]
    backends: &devices [cuda, opencl]
    dtypes: &others [float16, bfloat16, int32, int64]
    sizes: [2^20, 2^24, 2^28]

  # The exact sum must be as fast on data that spans the type's range.
  - name: sum-wide-data
    measure: [time]
    variants: [tuned, exact, cub_reproducible]
    backends: *devices
    dtypes: &floats [float16, bfloat16, float32, float64]
    datasets: [wide]
    sizes: [2^20, 2^24, 2^28]

  - name: sum-past-2-to-the-31
    measure: [time]
    variants: [kernels, cub_reproducible]
    backends: *devices
    datasets: [ones]
    sizes: [2^31 + 5]

  - name: sum-error
    measure: [accuracy, determinism]
    variants: [all]
    dtypes: *main
    datasets: [uniform, normal, wide]
    sizes: [2^12, 2^16, 2^20, 2^24]
    runs: 10

  - name: sum-types-error
    measure: [accuracy, determinism]
    variants: *main-sums
    backends: *devices
    dtypes: *others
    datasets: [ones, uniform, normal, wide]
    sizes: [2^12, 2^16, 2^20]
    runs: 10

  - name: sum-conditioning
    measure: [accuracy]
    variants: [all]
    dtypes: *main
    datasets: ["cancelling:1e2", "cancelling:1e4", "cancelling:1e6", "cancelling:1e9",
      "cancelling:1e12", "cancelling:1e16", "cancelling:1e20", "cancelling:1e28",
      "values:2^40,1,-2^40", "values:2^100,1,-2^100", "values:2^24,1,2^-40",
      "values:2^53,1,2^-60", "values:2^127,2^127,-2^127", "values:2^1023,2^1023,-2^1023",
      "values:2^-149,2^-149,2^-149", "values:1e300", "values:inf,1", "values:inf,-inf"]
    sizes: [2^16]

  - name: sum-older-code
    measure: [time]
    variants: [atomic, block_atomic, tuned, exact]
    backends: [cuda]
    build_for: [compute_75]
    sizes: [2^20, 2^24]

  - name: dot-speed
    op: dot
    measure: [time]
    variants: [all]
    backends: *devices
    dtypes: *main
    sizes: [2^16, 2^20, 2^24, 2^28]

  - name: dot-wide-data
    op: dot
    measure: [time]
    variants: [tuned, exact]
    backends: [cuda]
    dtypes: *main
    datasets: [wide]
    sizes: [2^28]

  - name: dot-error
    op: dot
    measure: [accuracy, determinism]
    variants: [all]
    dtypes: *main
    datasets: [uniform, normal, wide, "cancelling:1e4", "cancelling:1e9", "cancelling:1e16"]
    sizes: [2^16, 2^20]
    runs: 10

  - name: dot-types
    op: dot
    measure: [time, accuracy, determinism]
    variants: [two_pass, wide, tuned, exact, torch]
    backends: *devices
    dtypes: *others
    sizes: [2^20, 2^24]
    runs: 10

  - name: scatter-speed
    op: scatter
    measure: [time]
    variants: [all]
    backends: *devices
    sizes: [2^26]
    bins: [16, 1024, 2^20]
    run_seconds: 0.8

  - name: scatter-skew
    op: scatter
    measure: [time, accuracy, determinism]
    variants: [all]
    backends: *devices
    sizes: [2^20]
    bins: [1, 16, 1024, 2^16]
    skews: [uniform, zipf, single, sorted]
    runs: 10

  - name: scatter-types
    op: scatter
    measure: [time, accuracy, determinism]
    variants: [atomic, tuned, exact, torch, torch_deterministic]
    backends: *devices
    dtypes: [float16, bfloat16, float64, int32, int64]
    index_dtypes: [int64]
    sizes: [2^20]
    bins: [1024]
    runs: 10

  # The five questions, as in the default sweep.
  - changing-total
  - racy-dot
  - cleared-total
  - which-race
  - error-growth
  - other-atomics
  - simulation
