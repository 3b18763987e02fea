like: ../omp_reduction
about: >-
  OpenMP threads doing a plain += on a shared total: the same race as in CUDA. On a small input
  one thread is often done before the next has started, so the answer comes out right by luck.
role: faulty
family: faulty
cure: omp_reduction
