like: ../../sum/blend
about: >-
  Draws every value as a point onto its bin's pixel of a float32 target, and lets OpenGL's blending
  add them, in drawing order. It takes up to 2^26 bins. Drivers may flush subnormal values to zero.
stages:
  - {kernel: blend, args: [x, index, out]}
