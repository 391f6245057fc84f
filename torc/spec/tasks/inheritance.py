"""Works out what a task gets through `uses`."""

from dataclasses import dataclass, field

from torc.parsing.errors import SpecError, unknown
from torc.parsing.trees import MAX_DEPTH
from torc.spec.tasks import dfm
from torc.spec.tasks.packages import Catalog, Package, Task
from torc.spec.tasks.parameters import Parameter, declared


@dataclass
class Inherited:
    """A task, together with all that it uses. Tags are not inherited."""

    script: Task | None = None
    """The task that has the `run`."""
    shell: str | None = None
    own: dict[str, Parameter] = field(default_factory=dict)
    """The parameters that tasks declare."""
    shared: dict[str, Parameter] = field(default_factory=dict)
    """The parameters that packages declare."""
    needs: tuple[Task, ...] = ()
    bases: tuple[Task, ...] = ()
    """The tasks that it uses, however indirectly."""


class Inheritance:
    """Follows the `uses` of tasks, and remembers what each one inherits."""

    def __init__(self, catalog: Catalog, main: Package) -> None:
        self._catalog = catalog
        self._main = main
        self._known: dict[Task, Inherited] = {}
        self._shared: dict[Package, dict[str, Parameter]] = {}
        self._feeders: dict[Task, list[Task]] = {}
        for package in catalog.imported():
            for task in package.tasks.values():
                for fed in self.named_by(task, "feeds"):
                    self._feeders.setdefault(fed, []).append(task)

    def of(self, task: Task) -> Inherited:
        """The script, shell, parameters and needs that a task ends up with."""
        chain: dict[Task, None] = {}
        base: Task | None = task
        while base and base not in self._known:
            chain[base] = None
            with base.blamed("uses"):
                uses = base.written.uses
                base = self._catalog.find(uses, base.package) if uses else None
                if base in chain or len(chain) > MAX_DEPTH:
                    names = " -> ".join(link.name for link in [*chain, base] if link)
                    problem = "goes round in a cycle" if base in chain else "goes too deep"
                    raise SpecError(f"'uses' {problem}: {names}")
        for link in reversed(chain):
            self._known[link], base = self._extend(base, link), link
        return self._known[task]

    def named_by(self, task: Task, key: str) -> list[Task]:
        """The tasks in `needs` or `feeds`."""
        found: list[Task] = []
        try:
            found.extend(self._catalog.find(n, task.package) for n in getattr(task.written, key))
        except SpecError:
            with task.blamed(key, len(found)):
                raise
        return found

    def _extend(self, used: Task | None, task: Task) -> Inherited:
        written, base = task.written, self._known[used] if used else Inherited()
        if written.shell == "pytask":
            with task.blamed("shell"):
                raise dfm.differs("'shell: pytask' is not supported")
        # The package that is being run has the last word, as it has with dfm.
        shared = base.shared | self._shared_by(task.package) | self._shared_by(self._main)
        merged = Inherited(
            task if written.run is not None else base.script,
            written.shell or base.shell,
            dict(base.own),
            shared,
            (*base.needs, *self.named_by(task, "needs"), *self._feeders.get(task, ())),
            (*base.bases, used) if used else (),
        )
        if written.parameters:
            earlier = shared | base.own
            with task.blamed("with"):
                if written.uses and written.run is None:
                    _refuse_new_names(written.parameters, earlier)
                merged.own |= declared(written.parameters, earlier)
        return merged

    def _shared_by(self, package: Package) -> dict[str, Parameter]:
        if package not in self._shared:
            if self._main.is_flow and package.is_flow:
                with package.document.blamed():
                    dfm.check_spellings(package.document.text)
            with package.blamed("with"):
                self._shared[package] = declared(package.written.parameters or {}, {})
        return self._shared[package]


def _refuse_new_names(written: dict[str, object], earlier: dict[str, Parameter]) -> None:
    for name, value in written.items():
        if name not in earlier and not (isinstance(value, dict) and "type" in value):
            raise unknown("parameter", name, earlier, name)
