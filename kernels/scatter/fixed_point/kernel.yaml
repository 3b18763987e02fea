like: ../../sum/fixed_point
about: >-
  Values are scaled to 64-bit integers and added to their bins with integer atomics, so the bits
  repeat. All bins share one scale, set by the largest value: a bin of small values loses digits,
  and one infinity or NaN makes every bin NaN.
