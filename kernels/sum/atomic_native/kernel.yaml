like: ../atomic
about: >-
  OpenCL's own float atomics, from cl_ext_float_atomics. Where the hardware has the instruction
  they replace the retry loop; the order of additions still varies.
backends: [opencl]
dtypes: [float32, float64]
needs: [cl_ext_float_atomics]
flags: [-cl-std=CL3.0]
