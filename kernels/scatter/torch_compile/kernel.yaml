like: ../../sum/torch_compile
about: Tensor.index_add_ into zeroed bins under torch.compile.
repeats: never
dtypes: [float32, float64]
