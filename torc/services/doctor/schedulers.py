"""Checks, for `torc doctor`, that each scheduler's programs can be found."""

import shlex
import shutil
from collections.abc import Iterator

from torc.model.errors import InvalidInput
from torc.schedulers import ssh
from torc.schedulers.registry import backend_for, installed
from torc.schedulers.request import Site
from torc.server.checkup import Finding
from torc.settings import Settings


def check_schedulers(settings: Settings) -> Iterator[Finding]:
    """Yield a finding for each installed back end, and for the configured one."""
    for name in dict.fromkeys([*installed(), settings.runner.type]):
        try:
            if name == ssh.NAME:
                yield _check_ssh(settings.runner.ssh.ssh_cmd)
            elif name != "local":
                yield _check(name, settings)
        except InvalidInput as error:
            yield Finding(name, "error", str(error))


def _check_ssh(program: str) -> Finding:
    if shutil.which(shlex.split(program)[0]):
        return Finding(ssh.NAME, "ok", f"found {program}")
    return Finding(ssh.NAME, "error", f"cannot find {program}; set runner.ssh.ssh_cmd")


def _check(name: str, settings: Settings) -> Finding:
    programs = backend_for(Site(name, settings.runner, settings.hpc)).programs
    missing = {key: program for key, program in programs.items() if not shutil.which(program)}
    if not missing:
        return Finding(name, "ok", f"found {', '.join(programs.values())}")
    is_chosen = settings.runner.type == name
    if not is_chosen and missing == programs:
        return Finding(name, "ok", "not installed, and only needed to submit to it")
    section = name if hasattr(settings.runner, name) else f"schedulers.{name}"
    return Finding(
        name,
        "error" if is_chosen else "warning",
        f"cannot find {', '.join(missing.values())}; add the scheduler's commands to PATH, "
        f"or set {', '.join(f'runner.{section}.{key}' for key in missing)}",
    )
