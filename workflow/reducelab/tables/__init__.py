"""The stored results: their schemas, and writing, reading, merging and comparing them."""
