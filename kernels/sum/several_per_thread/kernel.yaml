like: ../interleaved
about: >-
  The third rung: each thread adds sixteen elements in a register before the tree. The tree's
  barriers are paid a sixteenth as often and many loads are in flight at once, which is most of
  the way to memory speed.
grid: max(1, ceil(n / (16 * block)))
