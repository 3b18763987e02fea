import pytest

from report.lab import with_libraries


@pytest.fixture
def lab():
    return with_libraries()
