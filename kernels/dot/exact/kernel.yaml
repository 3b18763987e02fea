like: ../../sum/exact
about: >-
  The exact dot product, rounded once to nearest even on the device. No product is rounded, nor
  can one overflow or underflow. The bits are the same for any order, any launch and any device.
cuda:
  grid: max(1, min(ceil(n / block), max(16, ceil(n * itemsize / (32 * block))), 3 * units))
  stages:
    - {kernel: exact_reduce, args: [inputs, n, scratch, out]}
