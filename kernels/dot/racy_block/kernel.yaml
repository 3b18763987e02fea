like: ../../sum/racy_block
about: Products are summed in shared memory, then each block does a plain +=. The race has only moved to the blocks.
