like: ../../sum/triton
about: A Triton kernel whose programs each multiply and add tiles in turn, then torch.sum of their totals.
