about: torch.sum, where PyTorch is installed. It adds 16-bit floats in float32 and rounds back.
role: baseline
family: libraries
repeats: runs
backends: [cuda]
prebuilt: true
