like: ../../sum/two_pass
about: >-
  A partial per block, then a second launch over the partials. Each product is fused with its
  addition (FMA), so it is not rounded on its own.
