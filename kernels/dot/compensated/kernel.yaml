like: ../../sum/compensated
about: >-
  Compensated summation, with each product's rounding error recovered by an FMA. The result is
  about as good as working in twice the precision.
