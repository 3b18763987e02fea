like: ../thread_per_row
about: >-
  A warp shares each row, so its loads are neighbours, and shuffles join the 32 totals. It suits
  rows of some hundreds. Shorter ones leave lanes idle, and a few long ones leave most warps idle.
backends: [cuda]
block: 256
grid: ceil(32 * outer / block)
