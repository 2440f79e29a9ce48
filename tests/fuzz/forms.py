"""Makes launches take one form of their shaders, whatever the device would choose."""

import contextlib
from unittest import mock

from pywgsl.jit import launch
from pywgsl.stdlib import tuning

FORMS = {
    "plain": {"tuned": False},
    "tuned": {},
    "tuned for a browser": {"subgroups": False, "float_atomics": False, "halves": False},
}


@contextlib.contextmanager
def in_form(form):
    """A kernel keeps the shader that it has chosen for a layout, so each form needs its own."""
    real = launch.target_for

    def target_for(*args):
        target = real(*args)
        return target if target.simulated else target._replace(**{"tuned": True} | FORMS[form])

    # Launches that take several turns would else need millions of threads.
    with mock.patch.object(launch, "target_for", target_for), mock.patch.object(tuning, "BUSY", 2):
        yield
