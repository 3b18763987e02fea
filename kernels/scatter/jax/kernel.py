"""jax.ops.segment_sum, compiled by XLA for each size and number of bins."""

import jax

reduce = jax.jit(jax.ops.segment_sum, static_argnames="num_segments")
