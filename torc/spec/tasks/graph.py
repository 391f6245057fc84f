"""Turns a task file into a graph of jobs. Each task becomes a `JobSpec`."""

import os
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from torc.model.graph import Environment, JobColumns, JobGraph
from torc.model.workflow import TaskRun, WorkflowSettings
from torc.spec.build import Built
from torc.spec.cycles import find_cycle
from torc.spec.fields import check_text
from torc.spec.formats import Document
from torc.spec.job_spec import JobSpec
from torc.spec.jobs import cycle_error, job_details
from torc.spec.names import Sets
from torc.spec.profiles import Profiles
from torc.spec.records import Records
from torc.spec.tasks import dfm
from torc.spec.tasks.inheritance import Inheritance, Inherited
from torc.spec.tasks.packages import Catalog, Package, Task
from torc.spec.tasks.parameters import References
from torc.spec.tasks.selection import select

_JOIN_POINT = "exit 0"


def build_task_graph(
    document: Document, libraries: Sequence[Path], folder: str, run: TaskRun, warnings: list[str]
) -> Built:
    """Make a job of each task that `run` asks for, with its own run directory under `folder`."""
    main = Package(document)
    if main.written.tags:
        warnings.append("the tags of a package have no effect; put them on its tasks")
    catalog = Catalog(main, libraries)
    inheritance = Inheritance(catalog, main)
    tasks, dependencies = select(main, run.tasks, catalog, inheritance)
    if cycle := find_cycle(dependencies):
        with tasks[cycle[0]].blamed("needs"):
            raise cycle_error([tasks[index].name for index in cycle])
    jobs = JobColumns()
    profiles, records = Profiles({}, {}, {}, warnings), Records([], [], {}, Sets())
    for task, upstream in zip(tasks, dependencies, strict=True):
        rundir = os.path.join(folder, run.directory, task.name)
        job, shell, env = _job(task, inheritance.of(task), rundir, main.is_flow)
        with task.blamed():
            profile = profiles.read(job, shell=shell)
            details = replace(job_details(job, records), env=env, creates_workdir=True)
        jobs.add(job.name, job.command, profile, details=details, dependencies=upstream)
    name = main.name or Path(document.name).stem.strip("<>") or "tasks"
    settings = WorkflowSettings(
        name, description=main.written.desc, submission_dir=folder, task_run=run
    )
    return Built(JobGraph(settings, jobs), len(main.tasks), lambda job: tasks[job].position)


def _job(
    task: Task, inherited: Inherited, rundir: str, is_flow: bool
) -> tuple[JobSpec, str | None, Environment]:
    """Return a task as a job, with its shell and its variables.

    The variables stand apart, since a parameter may have a name that a job's `env` refuses.
    """
    srcdir = str(task.package.folder)
    references = References(inherited.shared | inherited.own, srcdir, rundir, is_flow=is_flow)
    command, shell = "", inherited.shell
    if script := inherited.script:
        with script.blamed("run"):
            command = references.fill_script(script.written.run or "", str(script.package.folder))
            check_text(command + (shell or ""))
            dfm.check_script(command)
            if is_flow and (shell or "bash") != (script.written.shell or "bash"):
                raise dfm.differs("DV Flow takes 'shell' only from the task that has the 'run'")
    tags = ()
    if task.written.tags:
        with task.blamed("tags"):
            tags = tuple(references.fill(task.written.tags))
    env = {"DFM_RUNDIR": rundir, "DFM_SRCDIR": srcdir, "DFM_TASK_NAME": task.name}
    env |= {"TASK_RUNDIR": rundir, "TASK_SRCDIR": srcdir}
    with task.blamed("with"):
        for name in inherited.own:
            env[f"DFM_PARAM_{name.upper()}"] = references.variable(name)
        check_text("".join(env.values()))
    if not command.strip():
        command, shell = _JOIN_POINT, None
    job = JobSpec(task.name, command, workdir=rundir, tags=tags)
    return job, "bash" if shell == "shell" else shell, tuple(sorted(env.items()))
