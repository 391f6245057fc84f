"""Gives a job the environment that DV Flow made for its task, on top of its runner's own.

Only DV Flow's changes are sent, so that a runner's setup, GPUs and scheduler variables stay. A
runner that `dfm` did not start also lacks the variables of `dfm` itself. Those may be secret, so
they go in a private file and not through the broker.
"""

import os
import re
import shlex
from collections.abc import Collection, Iterator, Mapping
from functools import cache

Changes = dict[str, tuple[str, ...] | None]
"""By name, the pieces between which the variable's own value goes, or None to unset it."""

_NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_OF_THIS_SESSION = re.compile(
    r"(TORC|SLURM|LSB|SSH|XDG_RUNTIME|DBUS)_.*|.*_VISIBLE_DEVICES|TMPDIR|DISPLAY|(OLD)?PWD|_"
)


def changes(before: Mapping[str, str], after: Mapping[str, str], fixed: Collection[str]) -> Changes:
    """Say how an environment was changed. Those named as `fixed` were set whole."""
    found: Changes = dict.fromkeys(before.keys() - after.keys())
    for name, value in after.items():
        old = before.get(name, "")
        if name in fixed:
            found[name] = (value,)
        elif name not in before or value != old:
            at = f":{value}:".find(f":{old}:") if old else -1
            found[name] = (value,) if at < 0 else (value[:at], value[at + len(old) :])
    return found


def applied(made: Changes, environment: Mapping[str, str]) -> dict[str, str]:
    """Return an environment with these changes."""
    result = {name: value for name, value in environment.items() if name not in made}
    for name, pieces in made.items():
        if pieces:
            own = environment.get(name)
            result[name] = own.join(pieces) if own else _without_own(pieces)
    return result


def as_script(made: Changes, inherited_file: str | None) -> tuple[list[str], list[str]]:
    """Return the lines of bash that do as `inherit` and `applied` do.

    With them come the words to put before a command, for the names that bash cannot set.
    """
    lines = list(_inheriting(inherited_file)) if inherited_file else []
    words = []
    for name, pieces in made.items():
        if not _NAME.fullmatch(name):
            words += [f"{name}={''.join(pieces)}"] if pieces else []
        elif not pieces:
            lines.append(f"unset {name}")
        elif len(pieces) == 1:
            lines.append(f"export {name}={shlex.quote(pieces[0])}")
        else:
            joined, alone = f'"${name}"'.join(map(shlex.quote, pieces)), _without_own(pieces)
            lines.append(
                f'if [ "${name}" ]; then export {name}={joined}; '
                f"else export {name}={shlex.quote(alone)}; fi"
            )
    return lines, ["env", *words] if words else []


def save_inherited(path: str, environment: Mapping[str, str]) -> None:
    """Write the variables that mean something on another machine, for this user's eyes only."""
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
        for name, value in environment.items():
            if _NAME.fullmatch(name) and not _OF_THIS_SESSION.fullmatch(name):
                file.write(os.fsencode(f"{name}={value}\0"))


@cache
def inherit(path: str) -> None:
    """Give this process the saved variables that it lacks, and the saved PATH after its own."""
    with open(path, "rb") as file:
        for pair in os.fsdecode(file.read()).split("\0")[:-1]:
            name, _, value = pair.partition("=")
            if name == "PATH" and name in os.environ:
                os.environ[name] += f":{value}"
            os.environ.setdefault(name, value)


def _inheriting(path: str) -> Iterator[str]:
    yield "while IFS= read -r -d '' torc_pair; do"
    yield "    torc_name=${torc_pair%%=*}"
    yield '    [ "$torc_name" != PATH ] || export PATH="$PATH:${torc_pair#*=}"'
    yield '    [ "${!torc_name+set}" ] || export "$torc_pair"'
    yield f"done < {shlex.quote(path)} || exit 127"


def _without_own(pieces: tuple[str, ...]) -> str:
    if len(pieces) == 1:
        return pieces[0]
    return ":".join(filter(None, (pieces[0].removesuffix(":"), pieces[1].removeprefix(":"))))
