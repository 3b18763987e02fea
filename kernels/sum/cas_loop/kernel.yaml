like: ../atomic
about: >-
  A compare-and-swap loop per element: how an atomic add is built where the hardware has none.
  Only one contender wins each round and all the rest retry, so on a GPU the time grows about
  with the square of n.
