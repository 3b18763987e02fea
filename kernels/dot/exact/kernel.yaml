like: ../../sum/exact
about: >-
  The exact dot product, rounded once to nearest even on the device. No product is rounded, nor
  can one overflow or underflow. The bits are the same for any order, any launch and any device.
cuda:
  let:
    # Some blocks finish early. On a long input, further waves of them keep the chip full.
    waves: max(1, min(5, n // (2 ^ 18 * units)))
  block: 512
  grid: max(1, min(ceil(n / block), max(8, ceil(n * itemsize / (16 * block))), 4 * waves * units))
  stages:
    - {kernel: exact_reduce, args: [inputs, n, scratch, out]}
