like: ../torch
about: >-
  Tensor.scatter_add_ into zeroed bins, with the index stretched across each row as a view. It is
  what graph libraries call, and is often faster than index_add_.
