like: ../../sum/last_block
about: One launch, in which the block that finishes last adds the partials in index order.
