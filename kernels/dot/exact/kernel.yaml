like: ../../sum/exact
about: >-
  The exact dot product, rounded once to nearest even on the device. No product is rounded, nor
  can one overflow or underflow. The bits are the same for any order, any launch and any device.
