like: ../../sum/read_ceiling
about: Reads every byte of the input and writes no totals, which is about the least time that a sum along an axis can take.
