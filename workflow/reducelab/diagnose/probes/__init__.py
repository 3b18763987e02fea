"""The experiments, one a file. Each changes inputs and reads outputs, and knows no more."""
