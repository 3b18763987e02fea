like: ../two_pass
about: >-
  The two-launch dot product with each product rounded before it is added, as on a CPU without
  FMA. This alone is enough to make two correct programs disagree in their last bits.
fma: false
