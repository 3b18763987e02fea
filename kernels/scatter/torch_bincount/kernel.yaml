like: ../torch
about: >-
  torch.bincount with weights. It first finds the range of the indices, which makes the host wait,
  and keeps a copy per block where the bins fit in shared memory.
dtypes: [float32, float64]
