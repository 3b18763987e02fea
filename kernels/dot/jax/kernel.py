"""jax.numpy.dot. At its default precision a GPU may round float32 inputs to TF32."""

from functools import partial

import jax

reduce = jax.jit(partial(jax.numpy.dot, precision="highest"))
