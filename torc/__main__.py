"""Runs the `torc` command, as `python -m torc`."""

import sys

from torc.cli.main import main

sys.exit(main())
