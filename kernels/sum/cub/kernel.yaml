about: >-
  CUB's DeviceReduce, NVIDIA's own reduction and the one to beat, with its scratch memory
  allocated beforehand. 16-bit floats are added in float32.
role: baseline
family: libraries
reference: true
repeats: runs
backends: [cuda]
