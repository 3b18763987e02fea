about: jax.numpy.sum under jax.jit, where JAX is installed.
role: baseline
family: libraries
repeats: runs
arrays: jax
