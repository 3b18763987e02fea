"""Which targets compile each atomic and variant, and into what. No GPU is needed."""
