"""Turns a request into `sbatch` options, and reconciles them with those that users wrote."""

import math
import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from torc.model.errors import InvalidInput
from torc.model.resources import MIB
from torc.model.units import format_walltime, parse_memory
from torc.schedulers.quoting import all_of
from torc.schedulers.request import Request

MEMORY = frozenset({"mem", "mem-per-cpu", "mem-per-gpu"})
GPUS = frozenset({"gpus", "gpus-per-node", "gpus-per-socket", "gpus-per-task"})
TASKS = frozenset({"ntasks", "ntasks-per-node", "ntasks-per-gpu", "cpus-per-task", "cpus-per-gpu"})

_LONG_NAMES = {
    "-A": "account",
    "-a": "array",
    "-C": "constraint",
    "-c": "cpus-per-task",
    "-G": "gpus",
    "-d": "dependency",
    "-J": "job-name",
    "-M": "clusters",
    "-N": "nodes",
    "-n": "ntasks",
    "-o": "output",
    "-p": "partition",
    "-q": "qos",
    "-t": "time",
    "-W": "wait",
    "--cluster": "clusters",
    "--tasks-per-node": "ntasks-per-node",
}
_UNUSABLE = ("array", "wait", "wrap", "test-only")


class Option(NamedTuple):
    """One option of sbatch, under its long name, with the words in which it was written."""

    name: str
    value: str
    words: tuple[str, ...]

    @property
    def subject(self) -> str:
        """What it decides. Of two options with one subject, sbatch takes one or refuses both."""
        if self.name in GPUS or (self.name == "gres" and "gpu" in self.value):
            return "gpus"
        return "mem" if self.name in MEMORY else self.name.removeprefix("no-")


def parse(words: Iterable[str]) -> list[Option]:
    """Group the words of a command line into options."""
    options: list[Option] = []
    for word in words:
        if word.startswith("-"):
            flag, value = word.partition("=")[::2] if word[:2] == "--" else (word[:2], word[2:])
            options.append(Option(_LONG_NAMES.get(flag, flag.lstrip("-")), value, (word,)))
        elif options and not options[-1].value:
            options[-1] = Option(options[-1].name, word, (*options[-1].words, word))
        else:  # sbatch would take it for the script to run.
            raise InvalidInput(f"extra arguments must be sbatch options, and {word!r} is none")
    for option in options:
        if option.name in _UNUSABLE:
            raise InvalidInput(f"torc cannot follow an allocation made with --{option.name}")
    return options


def parse_extra(extra: str) -> list[Option]:
    """Read a scheduler's `extra`."""
    try:
        return parse(word for word in shlex.split(extra) if word != "#SBATCH")
    except ValueError as error:
        raise InvalidInput(f"cannot read a scheduler's extra {extra!r}: {error}") from None


def from_values(values: Mapping[str, object]) -> list[Option]:
    """Make options of names and values, leaving out those that are off or empty."""
    return parse(
        f"--{name}" if value is True else f"--{name}={value}"
        for name, value in values.items()
        if value is not None and value is not False and value != ""
    )


def merge(*layers: Sequence[Option]) -> tuple[list[Option], list[tuple[Option, Option]]]:
    """Lay options over each other. Returns those that stand, and each loser with its winner."""
    standing: list[Option] = []
    overruled = []
    for option in (option for layer in layers for option in layer):
        overruled += [(old, option) for old in standing if old.subject == option.subject]
        standing = [old for old in standing if old.subject != option.subject] + [option]
    return standing, overruled


def as_words(options: Sequence[Option]) -> list[str]:
    """Spell options as arguments. sbatch heeds only the last --gres, so those are joined."""
    gres = ",".join(option.value for option in options if option.name == "gres")
    others = [word for option in options if option.name != "gres" for word in option.words]
    return [*others, f"--gres={gres}"] if gres else others


def memory_per_cpu(options: Iterable[Option]) -> int | None:
    """Return the MiB of a --mem-per-cpu among the options."""
    values = [option.value for option in options if option.name == "mem-per-cpu"]
    return parse_memory(values[-1], "MB") // MIB or None if values else None


def for_resources(request: Request, per_cpu_mib: int | None) -> list[Option]:
    """Return the options that ask for a request's resources.

    If the user gives memory by the CPU, the memory is had by asking for enough CPUs.
    """
    values: dict[str, object] = {
        "partition": request.queue,
        "account": request.account,
        "nodes": request.nodes,
        "time": format_walltime(request.walltime_seconds),
        "constraint": _constraint(request.predicates),
        "exclusive": request.cpu_request == "whole",
    }
    cpus = request.cpus
    if per_cpu_mib and cpus:
        cpus = max(cpus, math.ceil((request.memory_mib or 0) / per_cpu_mib))
    elif request.reserved_mib is not None and not per_cpu_mib:
        values["mem"] = f"{request.reserved_mib}M" if request.reserved_mib else "0"
    if request.cpu_request == "exact" and request.nodes > 1:
        values["ntasks-per-node"] = cpus
    elif request.cpu_request == "exact":
        values |= {"ntasks": 1, "cpus-per-task": cpus}
    elif request.cpu_request == "whole":
        values["mincpus"] = request.min_cpus or None
    if scheduler := request.scheduler:
        written = {
            "mem": scheduler.mem and _slurm_memory(scheduler.mem),
            "gres": scheduler.gres,
            "qos": scheduler.qos,
            "tmp": scheduler.tmp,
            "ntasks-per-node": scheduler.ntasks_per_node,
        }
        values |= {name: value for name, value in written.items() if value}
    elif request.gpus:
        values["gres"] = f"gpu:{request.gpus}"
    return from_values(values)


def _constraint(features: tuple[str, ...]) -> str:
    """Slurm allows parentheses only where they group something."""
    if all(re.fullmatch(r"[\w.&-]+", feature) for feature in features):
        return "&".join(dict.fromkeys(features))
    return all_of(features, "&")


def _slurm_memory(text: str) -> str:
    """Slurm reads neither `1.5g` nor `2Gi`."""
    text = text.strip()
    is_native = re.fullmatch(r"\d+[KMGT]?", text, re.IGNORECASE)
    return text if is_native else f"{-(-parse_memory(text, 'MB') // MIB)}M"
