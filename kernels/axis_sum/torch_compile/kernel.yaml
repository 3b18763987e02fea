like: ../../sum/torch_compile
about: torch.sum along the axis under torch.compile, which writes Triton kernels for each shape.
