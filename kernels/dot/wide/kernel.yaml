like: ../../sum/wide
about: The two-launch dot product in a wider type, where a product of two floats is exact unless it leaves the range.
