like: ../../scatter/torch_deterministic
