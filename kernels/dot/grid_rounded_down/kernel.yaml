like: ../../sum/grid_rounded_down
about: A correct kernel launched with n / block blocks, rounded down, so the last n % block products are never made.
