"""How the tables hold a search of a variant's parameters."""

import json

# Ends the `experiment` of a search's own rows, whose few samples rank nothing but its settings.
SEARCH = ".search"
# The status of a setting that compiled to the code of another.
SAME_CODE = "same-code"
# That of the timing of a setting which failed a probe.
WRONG = "wrong"


def setting_text(parameters: str | None) -> str:
    """The column `parameters` as people read it: BLOCK=256 UNROLL=4."""
    values = json.loads(parameters or "{}")
    return " ".join(f"{name}={value}" for name, value in values.items()) or "the default"
