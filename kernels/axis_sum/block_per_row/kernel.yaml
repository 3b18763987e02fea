like: ../thread_per_row
about: >-
  A block shares each row, and a tree joins its threads. It suits rows of thousands, if there are
  enough of them to fill the device. On short rows nearly all its time goes on the tree.
repeats: runs
block: 32 if cpu else 256
grid: outer
stages:
  - {kernel: add_rows, args: [x, length, out]}
opencl:
  stages:
    - {kernel: add_rows, args: [x, length, out, {local: block * accsize}]}
