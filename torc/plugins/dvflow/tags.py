"""Recovers the tags of DV Flow's tasks as they were written, and turns them into job options.

DV Flow fills a top-level task's tags with their types' defaults, which must not beat the settings.
It leaves the tags of a task inside another unread, and keeps none on a compound task's node.
"""

from collections.abc import Iterable, Iterator
from typing import Any

from dv_flow.mgr.param_ref_eval import ParamRefEval

from torc.model.errors import InvalidInput, suggestion
from torc.spec.tags import RESOURCE_TAG, split_tag

IN_PROCESS = "torc.InProcess"

_AFTER_FAILURES = "torc.AfterFailures"
_OF_EVERY_TAG = ("category", "value")

Fields = dict[str, Any]


def loaded_packages(builder: Any) -> list[Any]:
    """Return the packages that a flow has loaded, imported or not."""
    return [*builder.loader._pkg_m.values(), *builder._pkg_m.values()]


class Tags:
    """Finds the tags that hold for each node of a graph."""

    def __init__(self, builder: Any) -> None:
        self._builder = builder
        self._parents: dict[Any, Any] = {}
        self._definitions = {
            id(definition.srcinfo): definition
            for package in loaded_packages(builder)
            for holder in _holders_of_tasks(package)
            for definition in holder.tasks
        }

    def learn(self, nodes: Iterable[Any]) -> None:
        """Note which compound or matrix task each node lies in."""
        for node in nodes:
            self._parents |= dict.fromkeys(getattr(node, "tasks", ()), node)

    def of(self, node: Any) -> dict[str, Fields]:
        """Return a node's tags by type. The nearest task's first tag of each type counts."""
        nodes = self._outwards(node)
        found: dict[str, Fields] = {}
        for depth, each in enumerate(nodes):
            for task in filter(None, self._tasks_of(each)):
                for name, fields in self._read(task, nodes[depth:]):
                    found.setdefault(name, fields)
        return found

    def matrix_of(self, node: Any) -> Fields:
        """Return the values of the matrix cells in which a node lies."""
        values: Fields = {}
        for each in reversed(self._outwards(node)):
            values |= getattr(each, "matrix_bindings", {})
        return values

    def _outwards(self, node: Any) -> list[Any]:
        nodes = [node]
        while nodes[-1] in self._parents:
            nodes.append(self._parents[nodes[-1]])
        return nodes

    def _tasks_of(self, node: Any) -> Iterator[Any]:
        """Yield the task that a node was built from and, for a cell of `select`, its family."""
        look_up = self._builder._task_m.get
        yield getattr(node, "taskdef", None) or look_up(next(iter(node.uses_chain), None))
        yield getattr(look_up(node.name), "select_family", None)

    def _read(self, task: Any, nodes: list[Any]) -> Iterator[tuple[str, Fields]]:
        """Yield those of a task's tags that mean something to torc."""
        definition = task.taskdef or self._definitions.get(id(task.srcinfo))
        written = [split_tag(tag) for tag in (definition.tags if definition else ())]
        for position, tag in enumerate(task.tags):
            kind = self._type(tag.name, task)
            keys = written[position][1] or () if len(written) == len(task.tags) else ()
            defaults = dict(kind.paramT())
            values = dict(tag.paramT).items()
            yield from _meaning(kind, {k: v for k, v in values if k in keys or v != defaults[k]})
        for name, given in () if task.tags else written:
            kind = self._type(name, task)
            for meant, fields in _meaning(kind, given or {}):
                known = kind.paramT.model_fields
                for key in (given or {}).keys() - known.keys():
                    raise InvalidInput(f"{name} has no field {key!r}{suggestion(key, known)}")
                yield meant, self._evaluated(fields, task, nodes)

    def _type(self, name: str, task: Any) -> Any:
        builder = self._builder
        for each in (name, f"{task.package.name}.{name}"):
            if kind := builder._type_m.get(each) or builder.loader.findType(each):
                return kind
        known = [each for package in loaded_packages(builder) for each in package.type_m]
        raise InvalidInput(f"unknown tag {name!r}{suggestion(name, known)}")

    def _evaluated(self, value: Any, task: Any, nodes: list[Any]) -> Any:
        """Fill in `${{ }}` from the parameters and matrix values of a node and those around it."""
        if isinstance(value, dict):
            return {key: self._evaluated(each, task, nodes) for key, each in value.items()}
        if isinstance(value, list):
            return [self._evaluated(each, task, nodes) for each in value]
        if not (isinstance(value, str) and "${{" in value):
            return value
        own: Fields = {}
        for node in reversed(nodes):
            own |= dict(node.params or {})
        matrix = self.matrix_of(nodes[0])
        evaluator = ParamRefEval()
        evaluator.expr_eval.variables = {
            **self._builder._eval.expr_eval.variables,
            **dict(self._builder._pkg_params_m.get(task.package.name) or {}),
            **own,
            "this": own | matrix,
            "matrix": matrix,
        }
        try:
            return evaluator.eval(value)
        except Exception as error:  # DV Flow raises no narrower kind.
            raise InvalidInput(f"cannot evaluate {value!r} in a tag: {error}") from None


def job_options(tags: dict[str, Fields]) -> dict[str, Any]:
    """Return the options of `WorkflowBuilder.add` that some tags stand for."""
    options: dict[str, Any] = {}
    for name, fields in tags.items():
        options |= {"tags": [{name: fields}]} if name == RESOURCE_TAG else fields
    if _AFTER_FAILURES in tags:
        options["cancel_on_blocking_job_failure"] = False
    return options


def _holders_of_tasks(package: Any) -> Iterator[Any]:
    for holder in filter(None, (package.pkg_def, *package.fragment_def_l)):
        yield holder
        yield from holder.configs


def _meaning(kind: Any, written: Fields) -> Iterator[tuple[str, Fields]]:
    """Yield the type of torc's that a tag is or derives from, if any, and the fields that are set.

    What a derived type gives a field counts as written.
    """
    defaults = dict(kind.paramT())
    while kind and kind.name != RESOURCE_TAG and not kind.name.startswith("torc."):
        written = {key: defaults[key] for key in kind.param_defs.definitions} | written
        kind = kind.uses
    if kind:
        own = kind.param_defs.definitions.keys() - _OF_EVERY_TAG
        yield (
            kind.name,
            {key: value for key, value in written.items() if key in own and value != ""},
        )
