"""`python -m jigsaw_node` is the `jigsaw` command."""

import sys

from .cli import main

sys.exit(main())
