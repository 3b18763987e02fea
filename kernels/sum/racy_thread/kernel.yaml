like: ../atomic
about: >-
  Every thread does a plain += on one cell. Threads that read the same old total overwrite each
  other, and only one of their additions survives. A barrier before it changes nothing.
role: faulty
family: faulty
cure: atomic
