# The kinds of atomic add in the architecture matrix, as atomics.cu is compiled for each.
# `fermi` lists the dtypes that NVIDIA's programming guide gives for compute capability 2.0.
atomic_add:
  function: atomicAdd
  dtypes: [float16, bfloat16, float32, float64, int32, int64]
  shared: true
  fermi: [float32, int32, int64]
atomic_block: {function: atomicAdd_block, dtypes: [float32, float64, int32, int64], shared: true}
atomic_system: {function: atomicAdd_system, dtypes: [float32, float64, int32, int64]}
atomic_half2: {function: atomicAdd, dtypes: [float16, bfloat16], lanes: 2, shared: true}
atomic_float2: {function: atomicAdd, dtypes: [float32], lanes: 2}
atomic_float4: {function: atomicAdd, dtypes: [float32], lanes: 4}
