"""Fast, repeatable and accurate reductions, and the means to measure them."""
