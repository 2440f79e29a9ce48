"""`python -m pywgsl`."""

from .cli import main

raise SystemExit(main())
