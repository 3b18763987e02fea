"""The errors that reach a user as one message, with no traceback."""

# Begins the reason of a crash or hang that no variant is to blame for. It is stored in tables.
BEFORE_ANY_VARIANT = "while preparing the input"


class UserError(ValueError):
    """Something that the user gave is wrong. The message names it and says how to mend it."""


class NotMeasured(Exception):
    """A cell that cannot be measured, in a process that can go on. The message is the reason."""

    status: str


class Unsupported(NotMeasured):
    status = "unsupported"


class Unavailable(NotMeasured):
    """A library or compiler is not installed."""

    status = "unavailable"


class CompileError(NotMeasured):
    status = "compile-error"


class OutOfMemory(NotMeasured):
    status = "out-of-memory"


class OverBudget(NotMeasured):
    status = "over-budget"
