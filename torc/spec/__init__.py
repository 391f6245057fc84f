"""Turns a spec or a task file into a checked graph of jobs.

`formats` reads text into a tree, `torc.parsing.conform` fits it to `schema`, `blocks` expands its
entries into columns, and `build` links those into a graph.
"""

from torc.parsing.errors import SpecError
from torc.spec.load import ChecksFailed, LoadedSpec, load_spec, spec_from_data

__all__ = ["ChecksFailed", "LoadedSpec", "SpecError", "load_spec", "spec_from_data"]
