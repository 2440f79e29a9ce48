import pytest

import pywgsl


@pytest.fixture(autouse=True)
def simulator():
    with pywgsl.use_device("sim"):
        yield
