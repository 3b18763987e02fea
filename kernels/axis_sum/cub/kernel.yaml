like: ../../sum/cub
about: >-
  CUB's DeviceSegmentedReduce for segments of one size, which needs no offsets, with its scratch
  memory allocated beforehand. It adds rows only, and 16-bit floats in float32.
