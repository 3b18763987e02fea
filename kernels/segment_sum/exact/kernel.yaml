like: ../../axis_sum/exact
about: >-
  The exact sums of rows into bins, each rounded once to nearest even on the device. The rows are
  grouped by bin, and each output then gathers its own, with no atomics on floats. The bits are the
  same for any order of the rows, any launch and any device.
