about: Radford Neal's large superaccumulator on one core, where xsum is installed.
role: baseline
family: libraries
repeats: devices
exact: true
arrays: numpy
dtypes: [float64]
accumulator_name: long integer
