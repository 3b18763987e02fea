like: ../../sum/block_atomic
about: Products are added in a tree in each block, then with one atomic per block, in an order that varies.
