like: ../../sum/jax
about: jax.numpy.dot at its highest precision under jax.jit, where JAX is installed.
