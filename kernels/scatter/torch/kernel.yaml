like: ../../sum/torch
about: Tensor.index_add_ into zeroed bins, where PyTorch is installed. It is a global atomic per element.
repeats: never
