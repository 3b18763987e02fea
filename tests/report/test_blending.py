"""Question 5 says of blending only what its own rows show."""

import pytest

from reducelab.report.sections.questions import workarounds
from report.lab import Lab, texts

ASKED = {"question": 5, "n": 2**16}


def measured(blended):
    lab = Lab()
    lab.repeat("atomic", (98.0, 97.0), **ASKED)
    lab.time("atomic", 100, **ASKED)
    lab.device("another card")
    lab.repeat("atomic", **ASKED)
    lab.device("cpu", "host", kind="cpu")
    lab.repeat("serial", (99.0,), **ASKED)
    lab.repeat("serial", (96.0,), **ASKED, dataset="uniform")
    if blended:
        lab.device("gl", "opengl", hardware="gpu")
        lab.repeat("blend", blended, **ASKED)
        lab.time("blend", 300, **ASKED)
    return workarounds(lab.findings())


def test_blending_stands_beside_a_loop_and_the_same_cards_atomic():
    (account,) = measured((99.0,))["blending"]
    assert texts(account.sentences) == [
        "Sum of 2¹⁶ float32 values (normal): no difference in 20 runs, at 300 µs a run. It had the "
        "bits of serial. atomic through CUDA: 2 different results in 20 runs, at 100 µs a run."
    ]


@pytest.mark.parametrize("totals", [(96.0,), (99.0, 98.0)])
def test_other_bits_are_not_called_the_loops(totals):
    (account,) = measured(totals)["blending"]
    assert "did not keep to the bits of serial" in texts(account.sentences)[0]


def test_with_no_rows_nothing_is_said():
    assert measured(None) == {}
