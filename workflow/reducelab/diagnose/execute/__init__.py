"""Running a launch: on a device, in the PTX simulator, under Oclgrind, or as a function."""
