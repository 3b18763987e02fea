"""jax.numpy.sum, compiled by XLA for each size."""

import jax

reduce = jax.jit(jax.numpy.sum)
