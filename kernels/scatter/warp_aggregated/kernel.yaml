like: ../atomic
about: >-
  The lanes of a warp that want the same bin add their values first, and one of them does the
  atomic. It saves up to 32 times the atomics on skewed or sorted indices, and only adds work
  when every lane has a bin of its own. Needs sm_70.
backends: [cuda]
