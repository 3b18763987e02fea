like: ../block_atomic
about: >-
  A correct tree in each block, then a plain += per block. The race has only moved: blocks that
  finish together overwrite each other. With one block it is right, so small tests pass.
role: faulty
family: faulty
cure: block_atomic
grid: ceil(n / block)
