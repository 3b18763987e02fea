about: >-
  Draws every value as a point onto one pixel of a float32 target, and lets OpenGL's blending add
  them. This is how floats were added before GPUs had float atomics. Blending keeps the drawing
  order, so it is a serial loop in effect. Drivers may flush subnormal values to zero.
family: atomics
repeats: runs
dtypes: [float32]
fixed_block: true
grid: n
stages:
  - {kernel: blend, args: [x, out]}
