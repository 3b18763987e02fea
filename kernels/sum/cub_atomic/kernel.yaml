like: ../cub
about: >-
  CUB's not_guaranteed mode. Each block adds its sum to the total with an atomic, which saves the
  second launch, and lets a float total change from run to run.
repeats: never
prebuilt: true  # with `cub`
