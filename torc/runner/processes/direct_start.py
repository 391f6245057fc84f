"""Turns a command line into a program and its arguments, on POSIX systems.

A command means what `bash -c` makes of it. Starting bash costs more than a short job does, so a
command that bash would merely split into words and execute is started directly.
"""

import os
import re
import shlex
import shutil
from collections.abc import Mapping

_PLAIN = r"[A-Za-z0-9_@%+:,./-]"
_QUOTED = r"""'[^']*+'|"[^"$`\\]*+\""""
_SIMPLE_COMMAND = re.compile(
    rf"[ \t]*+(?!%){_PLAIN}++(?:[ \t]++(?:{_PLAIN}|=|{_QUOTED})++)*+[ \t]*+\n?"
)
_BUILTINS_AND_KEYWORDS = """
    . : alias bg bind break builtin caller cd command compgen complete compopt continue declare
    dirs disown echo enable eval exec exit export false fc fg getopts hash help history jobs kill
    let local logout mapfile popd printf pushd pwd read readarray readonly return set shift shopt
    source suspend test times trap true type typeset ulimit umask unalias unset wait
    case coproc do done elif else esac fi for function if in select then time until while
"""
_SHELL_WORDS = frozenset(_BUILTINS_AND_KEYWORDS.split())
_CHANGES_BASH = ("BASH_ENV", "SHELLOPTS", "BASHOPTS", "EXECIGNORE", "POSIXLY_CORRECT")
_BASH_CHANGES = """
    BASH BASHPID BASH_ARGV0 BASH_COMMAND BASH_SUBSHELL BASH_VERSINFO BASH_VERSION COMP_WORDBREAKS
    EPOCHREALTIME EPOCHSECONDS HISTCMD IFS LINENO OPTERR OPTIND PPID PS4 RANDOM SRANDOM
"""


def default_shell() -> str:
    """The path of bash, or of sh where there is no bash."""
    return shutil.which("bash") or shutil.which("bash", path=os.defpath) or "/bin/sh"


def drop_what_bash_drops(env: dict[str, str]) -> None:
    """Remove the variables that bash does not pass on, so that a direct start looks the same."""
    env.pop("PS1", None)
    env.pop("PS2", None)
    if not os.path.isdir(env.get("OLDPWD", "/")):
        del env["OLDPWD"]


class DirectStart:
    """Finds the commands that need no shell in one environment."""

    def __init__(self, env: Mapping[str, str]) -> None:
        self._folders = [
            folder.removesuffix("/") + "/" for folder in env.get("PATH", "").split(":")
        ]
        self._possible = env.keys().isdisjoint((*_CHANGES_BASH, *_BASH_CHANGES.split()))
        self._possible &= env.get("SHLVL", "1").isdigit()
        self._searchable = bool(env.get("PATH")) and all(
            folder.startswith("/") for folder in env["PATH"].split(":")
        )
        functions = (re.fullmatch(r"BASH_FUNC_(.+)(%%|\(\))", name) for name in env)
        self._shell_words = _SHELL_WORDS | {match[1] for match in functions if match}

    def resolve(self, command: str) -> tuple[str, list[str]] | None:
        """The program and its argument list, or None if it takes a shell to know."""
        if not (self._possible and _SIMPLE_COMMAND.fullmatch(command)):
            return None
        words = shlex.split(command) if "'" in command or '"' in command else command.split()
        name = words[0]
        if "/" in name:
            return name, words
        if name in self._shell_words or not self._searchable:
            return None
        # Searched every time, as bash would: an earlier job may have installed the program.
        for folder in self._folders:
            if os.access(folder + name, os.X_OK):
                return folder + name, words
        return None
