like: ../../sum/serial
about: A plain C loop over the products, first to last, with no FMA.
fma: false
