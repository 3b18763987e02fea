like: ../../scatter/torch_compile
dtypes: [float16, bfloat16, float32, float64]
accumulator_name: its own
