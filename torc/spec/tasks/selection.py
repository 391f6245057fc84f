"""Chooses the tasks of a file that are to run, with all that they need."""

from collections.abc import Sequence

from torc.parsing.errors import SpecError
from torc.spec.names import Indexes, Sets
from torc.spec.tasks.inheritance import Inheritance
from torc.spec.tasks.packages import Catalog, Package, Task

_MOST_NAMED = 10


def select(
    main: Package, names: Sequence[str], catalog: Catalog, inheritance: Inheritance
) -> tuple[list[Task], list[Indexes]]:
    """The tasks that run, and for each the positions of those that it waits for.

    Without `names` they are all the tasks of the file, or its `root` if that stands for them all.
    """
    own = list(main.tasks.values())
    roots = [task for task in own if task.written.root]
    if names:
        return _with_needs([catalog.find(name, main) for name in names], inheritance)
    if not roots:
        fed = [other for task in own for other in inheritance.named_by(task, "feeds")]
        return _with_needs(own + fed, inheritance)
    tasks, dependencies = _with_needs(roots[:1], inheritance)
    covered = {link for task in tasks for link in (task, *inheritance.of(task).bases)}
    if len(roots) > 1 or not covered.issuperset(own):
        listed = ", ".join(str(task.written.root) for task in roots[:_MOST_NAMED])
        with roots[0].blamed():
            raise SpecError(f"name the tasks to run after the file; its root tasks are {listed}")
    return tasks, dependencies


def _with_needs(wanted: list[Task], inheritance: Inheritance) -> tuple[list[Task], list[Indexes]]:
    tasks: list[Task] = []
    index_of: dict[str, int] = {}

    def include(task: Task) -> int:
        index = index_of.setdefault(task.name, len(tasks))
        if index == len(tasks):
            tasks.append(task)
        elif tasks[index] is not task:
            with task.blamed():
                raise SpecError(f"two packages have a task {task.name!r}; rename one of them")
        return index

    for task in wanted:
        include(task)
    # The list grows as more tasks turn out to be needed.
    upstream = [list(map(include, inheritance.of(task).needs)) for task in tasks]
    return tasks, list(map(Sets().of, upstream))
