"""Child processes and deadlines."""
