"""`python -m axis_jax` is `axis`."""

import sys

from axis_jax.cli.main import main

sys.exit(main())
