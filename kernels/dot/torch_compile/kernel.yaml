like: ../../sum/torch_compile
about: A product and its sum under torch.compile, which fuses them.
dtypes: [float32, float64]
