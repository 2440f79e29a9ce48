import pytest

import pywgsl


@pytest.fixture
def gpu():
    return pywgsl.current_device()


@pytest.fixture(autouse=True)
def simulator(gpu):
    with pywgsl.use_device("sim"):
        yield
