"""Defines the command `torc exec`."""

import shlex
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer
from msgspec import structs

from torc.cli import context, creating
from torc.cli.command_files import read_commands
from torc.cli.options import MaxFailures
from torc.cli.render.output import note, show_json, warn
from torc.cli.running import Pin, Share, finish, run_in_foreground, runner_options
from torc.model.errors import InvalidInput
from torc.model.failure_limit import failure_limit
from torc.model.graph import MAX_JOBS

if TYPE_CHECKING:
    from torc.spec.sweeps.grid import Grid
    from torc.spec.sweeps.seeds import SeedSource

Monitor = Literal["off", "summary", "time-series"]
Stdio = Literal["separate", "combined", "no-stdout", "no-stderr", "none", "packed"]


def command(
    words: Annotated[
        list[str] | None, typer.Argument(metavar="[-- WORD...]", help="One command, as words.")
    ] = None,
    commands: Annotated[
        list[str] | None,
        typer.Option("-c", "--command", metavar="COMMAND", help="A shell command. Repeat."),
    ] = None,
    commands_file: Annotated[
        str | None,
        typer.Option("-C", "--commands-file", metavar="FILE", help="One a line. `-` is stdin."),
    ] = None,
    param: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=VALUES", help="Fills {NAME}: 1:10, [a,b] or @file. Repeat."),
    ] = None,
    link: Annotated[
        Literal["product", "zip"], typer.Option(help="How parameters combine.")
    ] = "product",
    max_parallel_jobs: Annotated[
        int | None,
        typer.Option("-j", "--max-parallel-jobs", help="Default: one for each CPU."),
    ] = None,
    pin: Pin = False,
    name: Annotated[str | None, typer.Option("-n", "--name", help="The workflow's name.")] = None,
    description: Annotated[str | None, typer.Option(help="The workflow's description.")] = None,
    output_dir: Annotated[
        Path | None, typer.Option("-o", "--output-dir", help="For logs. Default: torc_output.")
    ] = None,
    share: Share = False,
    max_failures: MaxFailures = None,
    stdio: Annotated[Stdio | None, typer.Option(help="Which logs to keep, and how.")] = None,
    monitor: Annotated[Monitor, typer.Option(help="Each job's memory and CPU.")] = "summary",
    monitor_compute_node: Annotated[Monitor, typer.Option(help="The machine's.")] = "off",
    sample_interval_seconds: Annotated[
        float, typer.Option("-i", "--sample-interval-seconds", help="Between samples.")
    ] = 10,
    generate_plots: Annotated[bool, typer.Option("--generate-plots", hidden=True)] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Print the spec as JSON. Needs no broker.")
    ] = False,
) -> None:
    """Run commands in parallel, as a workflow that keeps their results and logs.

    Exits 1 if a command fails; `torc rerun` then runs only those again.

    Examples:
        torc exec -C commands.txt -j 4
        torc exec -c 'gzip -k run_{i}.csv' --param i=1:100
        torc exec --param file=@files.txt -- wc -l {file}
    """
    from torc.spec.sweeps.seeds import SeedSource

    if words and context.flag("arguments")[-len(words) - 1 :] != ["--", *words]:
        raise typer.BadParameter(f"stray argument {words[0]!r}; put a command after `--` or -c")
    if not (words or commands or commands_file):
        raise typer.BadParameter("give a command with -c, with -C FILE or after `--`")
    lines = [*(commands or ()), *(read_commands(commands_file) if commands_file else ())]
    seeds = SeedSource()
    grid = _grid(param, seeds, zipped=link == "zip") if param else None
    filled = _expand(lines, words or [], grid)
    spec: dict[str, Any] = {
        "name": name or time.strftime("exec_%Y%m%d_%H%M%S"),
        "description": description,
        "max_failures": failure_limit(max_failures),
        "resource_monitor": {
            "sample_interval_seconds": sample_interval_seconds,
            "jobs": _monitor(monitor),
            "compute_node": _monitor(monitor_compute_node),
        },
        "execution_config": stdio and {"stdio": {"mode": stdio.replace("-", "_")}},
        "jobs": [{"name": f"job{n}", "command": text} for n, text in enumerate(filled, 1)],
    }
    if generate_plots:
        warn("--generate-plots writes no files; `torc dashboard` plots each job's memory and CPU")
    _run(
        {key: value for key, value in spec.items() if value},
        grid,
        seeds,
        dry_run,
        max_parallel_jobs,
        pin,
        output_dir,
        share,
    )


def _run(
    spec: dict[str, Any],
    grid: "Grid | None",
    seeds: "SeedSource",
    dry_run: bool,
    max_parallel_jobs: int | None,
    pin: bool,
    output_dir: Path | None,
    share: bool,
) -> None:
    from torc.spec import spec_from_data
    from torc.spec.sweeps.parameters import record_parameters

    graph = spec_from_data(spec).graph
    if dry_run:
        show_json(spec)
        return
    if grid:
        record_parameters(graph.jobs, grid)
        graph.settings = structs.replace(graph.settings, random_seeds=seeds.drawn)
    options = runner_options(
        max_parallel_jobs=max_parallel_jobs, pin=pin or None, output_dir=output_dir
    )
    options = replace(options, workflow_id=creating.create_to_run(graph, options, share=share))
    summary = run_in_foreground(options, is_started=True)
    for job in context.client().jobs(summary.workflow_id or 0, limit=1):
        how = "" if context.flag("standalone") else f"; `torc jobs logs {job.id}` prints job1's"
        note(f"Output is in {options.output_dir}{how}")
    finish(summary, judge_jobs=True)


def _grid(flags: list[str], seeds: "SeedSource", *, zipped: bool) -> "Grid":
    from torc.spec.sweeps.parameters import make_grid

    parameters: dict[str, str] = {}
    for flag in flags:
        name, sign, values = flag.partition("=")
        if not (sign and name.isidentifier()):
            raise typer.BadParameter(f"--param {flag!r} is not NAME=VALUES, as in i=1:10")
        if name in parameters:
            raise typer.BadParameter(f"--param {name} is given twice")
        if "," in values and not values.lstrip().startswith(("[", "@")):
            warn(f"--param {name} is one value; for a list, write {name}=[{values}]")
        parameters[name] = values
    return make_grid(parameters, zipped=zipped, seeds=seeds)


def _expand(lines: list[str], words: list[str], grid: "Grid | None") -> list[str]:
    """Words are quoted after they are filled in, so that any value stays one argument."""
    join = subprocess.list2cmdline if sys.platform == "win32" else shlex.join
    if grid is None:
        return lines + ([join(words)] if words else [])
    from torc.spec.sweeps.parameters import make_grid

    if (count := (len(lines) + bool(words)) * len(grid)) > MAX_JOBS:
        raise InvalidInput(f"that makes {count:,} jobs; a workflow holds at most {MAX_JOBS:,}")
    for name in grid.names:
        if not any(map(make_grid({name: "1"}).fills, lines + words)):
            warn(f"no command has {{{name}}}, so each is repeated for every value of {name}")
    filled = [text for line in lines for text in grid.fill(line)]
    return filled + [join(each) for each in zip(*map(grid.fill, words), strict=True)]


def _monitor(choice: Monitor) -> dict[str, Any]:
    if choice == "off":
        return {"enabled": False}
    return {"enabled": True, "granularity": choice.replace("-", "_")}
