"""Makes `pywgsl.ops` work in a checkout, where its source is the top-level folder `ops/`.

An installed pywgsl has that folder as the package `pywgsl/ops/`, which Python prefers to this file.
"""

import importlib.util
import sys
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ops import *  # noqa: F403
else:
    _source = Path(__file__).resolve().parent.parent / "ops" / "__init__.py"
    _spec = importlib.util.spec_from_file_location(__name__, _source)
    sys.modules[__name__] = importlib.util.module_from_spec(_spec)
    _spec.loader.exec_module(sys.modules[__name__])
