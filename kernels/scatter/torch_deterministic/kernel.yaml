like: ../torch
about: Tensor.index_add_ with deterministic algorithms switched on, which sorts the indices first.
repeats: runs
