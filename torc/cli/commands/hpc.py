"""Show what torc knows of the cluster's nodes.

Example:
    torc hpc partitions --gpu
"""

from typing import TYPE_CHECKING, Annotated

import msgspec
import typer

from torc.cli import context
from torc.cli.render.output import show_list, show_record
from torc.cli.render.tables import Column
from torc.model.resources import MIB
from torc.model.units import format_memory, format_walltime

if TYPE_CHECKING:
    from torc.settings.cluster import HpcProfile

app = typer.Typer()

ProfileName = Annotated[
    str, typer.Argument(metavar="[PROFILE]", help="Default: the profile that torc would use.")
]


@app.command("list")
def list_profiles() -> None:
    """List the HPC profiles.

    Example:
        torc hpc list
    """
    from torc.schedulers.profiles import all_profiles, profile_name

    hpc = context.settings().hpc
    rows = (
        {
            "name": name,
            "display_name": profile.display_name,
            "description": profile.description,
            "in_use": name == profile_name(hpc),
        }
        for name, profile in all_profiles(hpc).items()
    )
    show_list(rows, ["name", "display_name", "description", "in_use"])


@app.command()
def show(name: ProfileName = "") -> None:
    """Show one profile.

    Example:
        torc hpc show
    """
    name, profile = _find(name)
    record = {"name": name} | msgspec.to_builtins(profile)
    if context.output_format() != "json":
        record["partitions"] = list(dict.fromkeys(one.name for one in profile.partitions))
    show_record(record)


@app.command()
def partitions(
    name: ProfileName = "",
    gpu: Annotated[bool, typer.Option("--gpu", help="Only those with GPUs.")] = False,
    cpu: Annotated[bool, typer.Option("--cpu", help="Only those without GPUs.")] = False,
    shared: Annotated[bool, typer.Option("--shared", help="Only those that share nodes.")] = False,
) -> None:
    """List each kind of node in each partition.

    Example:
        torc hpc partitions --gpu
    """
    rows = (
        msgspec.to_builtins(one)
        for one in _find(name)[1].partitions
        if not (cpu if one.gpus_per_node else gpu) and (one.shared or not shared)
    )
    columns: list[str | Column] = [
        "name",
        Column("total_nodes", "Nodes"),
        Column("cpus_per_node", "CPUs"),
        Column("memory_mb", "Memory", lambda mib: format_memory(mib * MIB)),
        Column("gpus_per_node", "GPUs"),
        Column("gpu_type", "GPU Type"),
        Column("max_walltime_secs", "Time Limit", format_walltime),
        "shared",
        Column("is_default", "Default"),
    ]
    show_list(rows, columns)


def _find(name: str) -> tuple[str, "HpcProfile"]:
    from torc.cli.cluster_run import site_of
    from torc.schedulers.profiles import find_profile, profile_name

    site = site_of(None)
    return name or profile_name(site.hpc), find_profile(site, name)
