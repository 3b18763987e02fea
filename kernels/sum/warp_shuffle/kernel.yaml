like: ../several_per_thread
about: >-
  The fourth rung: lanes of a warp read each other's registers, so the tree needs one barrier and
  one shared cell a warp. In OpenCL this takes sub-groups, which many drivers lack.
cuda:
  stages:
    - {kernel: reduce, args: [x, n, out]}
opencl:
  needs: [cl_khr_subgroups]
  flags: [-cl-std=CL3.0]
