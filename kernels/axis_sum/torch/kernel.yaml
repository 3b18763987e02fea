like: ../../sum/torch
about: >-
  torch.sum along the axis, where PyTorch is installed. It fits its launch to the shape, adds
  16-bit floats in float32 and rounds back. Its deterministic mode runs the same code.
reference: true
