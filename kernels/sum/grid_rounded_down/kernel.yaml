# FAULTY ON PURPOSE: the fault is in the launch. Cure: round the grid up, as atomic does.
like: ../atomic
about: >-
  A correct kernel launched with n / block blocks, rounded down. The last n % block elements get
  no thread. It is right whenever the block divides n, as in most tests, and otherwise gives the
  same wrong answer every time.
role: faulty
family: faulty
cure: atomic
grid: n // block
