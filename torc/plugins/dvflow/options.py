"""Reads `--runner-opt`s, and DV Flow's runner config as further layers of torc's settings."""

import argparse
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from dv_flow.mgr import runner_config
from msgspec.structs import replace

from torc.model.errors import InvalidInput, suggestion
from torc.model.failure_limit import failure_limit
from torc.settings import Settings, load_settings
from torc.settings.cluster import RunnerSettings
from torc.settings.files import read_file
from torc.settings.layer import Layer

_OWN = (
    *("runner", "queue", "project", "bsub_cmd", "walltime"),
    *("config", "name", "setup", "max_failures"),
)
_OF_JOBS = ("labels", "timeout", "retries", "fail_if")
_OUTPUT_FOLDER = Path("rundir", ".torc")


class Options(NamedTuple):
    """What the user chose for one run."""

    settings: Settings
    runner: str
    """`local`, `daemons` or the name of a scheduler."""
    parallel_jobs: int | None
    """From `-j`."""
    of_jobs: dict[str, Any]
    """Options of `WorkflowBuilder.add`, for the tasks whose tags do not give them."""
    name: str | None
    setup: tuple[str, ...]
    queue: str | None
    walltime: str | None
    max_failures: int | str | None


def read_options(words: Sequence[str], project_root: str) -> Options:
    """Read the arguments of `dfm`, and all the settings."""
    parser = argparse.ArgumentParser(add_help=False)
    parser.add_argument("-j", type=int, default=-1)
    parser.add_argument("--runner")
    parser.add_argument("--runner-opt", action="append", default=[])
    arguments, _ = parser.parse_known_args(words)
    pairs = list(map(_split, arguments.runner_opt))
    given = dict(pairs)

    flags = {f"runner.{key}": value for key, value in pairs if key not in (*_OWN, *_OF_JOBS)}
    if "runner" in given:
        flags["runner.type"] = given["runner"]
    if "bsub_cmd" in given:
        flags["runner.lsf.bsub_cmd"] = given["bsub_cmd"]
    if "project" in given:
        flags |= dict.fromkeys(("runner.lsf.project", "runner.slurm.project"), given["project"])
    settings = load_settings(given.get("config"), dict(_config_layers(project_root)), **flags)
    if settings.origin("output_dir") == "default":
        settings = replace(settings, output_dir=_OUTPUT_FOLDER)

    return Options(
        settings,
        runner="local" if settings.runner.type == "torc" else settings.runner.type,
        parallel_jobs=arguments.j if arguments.j > 0 else None,
        of_jobs={key: given[key] for key in _OF_JOBS if key in given},
        name=given.get("name"),
        setup=tuple(value for key, value in pairs if key == "setup"),
        queue=given.get("queue"),
        walltime=given.get("walltime"),
        max_failures=failure_limit(given.get("max_failures")),
    )


def _split(option: str) -> tuple[str, str]:
    key, has_value, value = option.partition("=")
    if not has_value:
        raise InvalidInput(f"--runner-opt takes KEY=VALUE, not {option!r}")
    known = (*_OWN, *_OF_JOBS, *RunnerSettings.__struct_fields__)
    if key.partition(".")[0] not in known:
        raise InvalidInput(f"unknown --runner-opt {key!r}{suggestion(key, known)}")
    return key, value


def _config_layers(project_root: str) -> Iterator[tuple[str, Layer]]:
    """Yield each of DV Flow's config files, with the name of torc's layer of the same reach."""
    paths = {
        "system": runner_config._install_config_path(),
        "user": runner_config._site_config_path(),
        "project": runner_config._project_config_path(project_root),
    }
    for name, path in paths.items():
        if path and os.path.isfile(path):
            layer = read_file(Path(path))
            yield name, layer._replace(values={"runner": layer.values.get("runner", layer.values)})
