"""`python -m torc` is the `torc` command."""

import sys

from torc.cli.main import main

sys.exit(main())
