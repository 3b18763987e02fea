"""The errors that reach a user as one message, with no traceback."""


class UserError(ValueError):
    """Something that the user gave is wrong. The message names it and says how to mend it."""
