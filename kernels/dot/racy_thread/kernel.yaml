like: ../../sum/racy_thread
about: >-
  Every thread does a plain += of its product on one cell, after a barrier that does not help.
  Only one of the colliding writes is promised to survive.
cure: two_pass
