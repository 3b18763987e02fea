"""Timing, accuracy and determinism, measured in a child process that is allowed to die."""
