"""Turns a task file into a graph of its own tasks and those of other packages that they need."""

import os
from collections.abc import Sequence
from pathlib import Path

from torc.model.graph import JobColumns, JobDetails, JobGraph, JobProfile
from torc.model.workflow import WorkflowSettings
from torc.parsing.errors import SpecError
from torc.spec.build import Built
from torc.spec.cycles import find_cycle
from torc.spec.fields import check_text
from torc.spec.formats import Document
from torc.spec.jobs import cycle_error
from torc.spec.names import Indexes, Sets
from torc.spec.tags import resource_tag
from torc.spec.tasks.inheritance import Inheritance, Inherited, References
from torc.spec.tasks.packages import Catalog, Package, Task

_JOIN_POINT = "exit 0"


def build_task_graph(
    document: Document, libraries: Sequence[Path], folder: str, warnings: list[str]
) -> Built:
    """Make a job of each task, with a run directory of its own in `folder`."""
    main = Package(document)
    if main.written.tags:
        warnings.append("the tags of a package have no effect; put them on its tasks")
    inheritance = Inheritance(Catalog(main, libraries))
    tasks, dependencies = _gather(main, inheritance)
    if cycle := find_cycle(dependencies):
        with tasks[cycle[0]].blamed("needs"):
            raise cycle_error([tasks[index].name for index in cycle])

    jobs = JobColumns()
    profiles: dict[JobProfile, JobProfile] = {}
    for task, upstream in zip(tasks, dependencies, strict=True):
        rundir = os.path.join(folder, "rundir", task.name)
        command, profile, details = _job(task, inheritance.of(task), rundir, warnings)
        profile = profiles.setdefault(profile, profile)
        jobs.add(task.name, command, profile, details=details, dependencies=upstream)
    name = main.name or Path(document.name).stem.strip("<>") or "tasks"
    settings = WorkflowSettings(name, description=main.written.desc, submission_dir=folder)
    return Built(JobGraph(settings, jobs), len(main.tasks), lambda job: tasks[job].position)


def _gather(main: Package, inheritance: Inheritance) -> tuple[list[Task], list[Indexes]]:
    tasks = list(main.tasks.values())
    index_of = {task.name: index for index, task in enumerate(tasks)}
    upstream: list[list[int]] = [[] for _ in tasks]

    def include(task: Task) -> int:
        index = index_of.setdefault(task.name, len(tasks))
        if index == len(tasks):
            tasks.append(task)
            upstream.append([])
        elif tasks[index] is not task:
            with task.blamed():
                raise SpecError(f"two packages have a task {task.name!r}; rename one of them")
        return index

    # The list grows as tasks of other packages turn out to be needed.
    for index, task in enumerate(tasks):
        upstream[index] += [include(needed) for needed in inheritance.of(task).needs]
        for fed in inheritance.named_by(task, "feeds"):
            upstream[include(fed)].append(index)
    return tasks, list(map(Sets().of, upstream))


def _job(
    task: Task, inherited: Inherited, rundir: str, warnings: list[str]
) -> tuple[str, JobProfile, JobDetails]:
    srcdir = str(task.package.folder)
    references = References(inherited.values, {"srcdir": srcdir, "rundir": rundir})
    command = ""
    if script := inherited.script:
        with script.blamed("run"):
            command = references.fill(script.written.run)
            check_text(command + (inherited.shell or ""))
    tag = None
    if task.written.tags:
        with task.blamed("tags"):
            tags = references.fill(task.written.tags)
        with task.blamed():
            tag = resource_tag(tags, warnings)
    env = (
        ("DFM_RUNDIR", rundir),
        ("DFM_SRCDIR", srcdir),
        ("DFM_TASK_NAME", task.name),
        ("TASK_RUNDIR", rundir),
        ("TASK_SRCDIR", srcdir),
    )
    details = JobDetails(env=env, workdir=rundir, creates_workdir=True)
    if not command.strip():
        return _JOIN_POINT, JobProfile(tag=tag), details
    return command, JobProfile(tag=tag, shell=inherited.shell), details
