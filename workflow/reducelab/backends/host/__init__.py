"""Plain C and OpenMP, through the system's C compiler."""
