"""Turns a request into `sbatch` options, and reads the options that users wrote."""

import re
import shlex
from collections.abc import Mapping

from torc.model.errors import InvalidInput
from torc.model.resources import MIB
from torc.model.units import format_walltime, parse_memory
from torc.schedulers.quoting import all_of
from torc.schedulers.request import Request


def resource_options(request: Request) -> dict[str, object]:
    """Return the options that ask for a request's resources, by name."""
    options: dict[str, object] = {
        "partition": request.queue,
        "account": request.account,
        "nodes": request.nodes,
        "time": format_walltime(request.walltime_seconds),
        "constraint": _constraint(request.predicates),
        "exclusive": request.cpu_request == "whole",
    }
    if request.cpu_request == "exact" and request.nodes > 1:
        # One task to a CPU is what mpirun expects to find.
        options["ntasks-per-node"] = request.cpus
    elif request.cpu_request == "exact":
        options |= {"ntasks": 1, "cpus-per-task": request.cpus}
    if request.reserved_mib is not None:
        options["mem"] = f"{request.reserved_mib}M" if request.reserved_mib else "0"
    if scheduler := request.scheduler:
        written = {
            "mem": scheduler.mem and _slurm_memory(scheduler.mem),
            "gres": scheduler.gres,
            "qos": scheduler.qos,
            "tmp": scheduler.tmp,
            "ntasks-per-node": scheduler.ntasks_per_node,
        }
        options |= {name: value for name, value in written.items() if value}
    elif request.gpus:
        options["gres"] = f"gpu:{request.gpus}"
    return options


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


def as_words(values: Mapping[str, object]) -> list[str]:
    """Spell options as arguments, leaving out those that are off or empty."""
    return [
        f"--{name}" if value is True else f"--{name}={value}"
        for name, value in values.items()
        if value is not None and value is not False and value != ""
    ]


def extra_words(extra: str) -> list[str]:
    """Split a scheduler's `extra` into arguments."""
    try:
        words = [word for word in shlex.split(extra) if word != "#SBATCH"]
    except ValueError as error:
        raise InvalidInput(f"cannot read a scheduler's extra {extra!r}: {error}") from None
    # sbatch would take a word that belongs to no option for the script to run.
    for before, word in zip(["", *words], words, strict=False):
        if not word.startswith("-") and (not before.startswith("-") or "=" in before):
            raise InvalidInput(f"a scheduler's extra takes sbatch options, and {word!r} is none")
    return words
