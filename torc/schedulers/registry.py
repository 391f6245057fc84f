"""Finds a scheduler's back end by its name."""

import os
from collections.abc import Mapping
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any

from torc.model.errors import InvalidInput
from torc.schedulers import ssh
from torc.schedulers.backend import Backend
from torc.schedulers.current import CurrentAllocation
from torc.schedulers.request import Site
from torc.schedulers.script import SCHEDULER_VARIABLE

GROUP = "torc.schedulers"
DEFAULT = "slurm"
"""Where a workflow is submitted if nothing names a scheduler."""

# Listed here and not in pyproject.toml, so that starting a runner reads no package's metadata.
_BUILT_IN = {
    "slurm": EntryPoint("slurm", "torc.schedulers.slurm.backend:Slurm", GROUP),
    "lsf": EntryPoint("lsf", "torc.schedulers.lsf.backend:Lsf", GROUP),
}


def installed() -> dict[str, EntryPoint]:
    """Return the entry point of every back end, by name."""
    others = {point.name: point for point in entry_points(group=GROUP)}
    return _BUILT_IN | {name: others[name] for name in sorted(others.keys() - _BUILT_IN.keys())}


@cache
def backend_class(name: str) -> type[Backend[Any]]:
    """Load the back end with this name."""
    if name == ssh.NAME:
        raise InvalidInput("ssh has no queue; use `torc run --runner ssh` or `torc remote run`")
    point = _BUILT_IN.get(name) or installed().get(name)
    if point is None:
        known = ", ".join(installed())
        raise InvalidInput(f"there is no scheduler named {name!r}; torc knows {known}")
    try:
        loaded: type[Backend[Any]] = point.load()
    except (ImportError, AttributeError) as error:
        raise InvalidInput(f"cannot load the scheduler {name!r}: {error}") from None
    return loaded


def backend_for(site: Site, cluster: str = "") -> Backend[Any]:
    """Return the back end that reaches a site, or another `cluster` from there."""
    return backend_class(site.kind)(site, cluster)


def current_allocation(environment: Mapping[str, str] = os.environ) -> CurrentAllocation | None:
    """Return the allocation that this process runs in, if any. No scheduler is called.

    torc's batch scripts name their scheduler. Otherwise only the built-in ones are tried.
    """
    named = environment.get(SCHEDULER_VARIABLE)
    found = (backend_class(name).detect(environment) for name in ([named] if named else _BUILT_IN))
    return next(filter(None, found), None)
