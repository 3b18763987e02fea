"""The statuses that are a kernel's own fault, and make it unsound."""

# With what the kernel did, in words.
FAULTS = {
    "changes-input": "changes its input",
    "out-of-bounds": "writes outside its buffers",
    "cached": "does not read its input again",
    "error": "fails in Python",
    "crash": "crashes",
    "hang": "hangs",
}
# Begins the reason of a cell that was left out after such a fault in another cell.
NOT_TRIED = "not tried"
