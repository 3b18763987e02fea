like: ../../sum/jax
about: jax.ops.segment_sum under jax.jit, where JAX is installed.
repeats: never
