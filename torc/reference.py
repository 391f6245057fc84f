"""Prints the Python reference: `python -m torc.reference > docs/python-reference.md`.

It covers the names in `torc.__all__`, `torc.testing`, and the classes that their calls return.
"""

import ast
import inspect
import sys
import textwrap
from collections.abc import Iterable, Iterator
from enum import Enum
from functools import cache, cached_property
from itertools import pairwise
from types import NoneType, UnionType
from typing import Any, ForwardRef, Literal, Union, Unpack, get_args, get_origin

import torc
from torc.testing import MemoryBroker, RunnerLost

_OPENING = """\
# Python reference

This page is generated from the code by `python -m torc.reference > docs/python-reference.md`.
[Python](python.md) is the guide, with examples. The models and methods of the original Torc's
client are listed under [dynamic jobs](dynamic-jobs.md#the-originals-python-client).
"""
_WIDTH = 100
_FIRST = ("Client", "AsyncClient", "WorkflowBuilder")
_PLUMBING = {"store", "caller", "graph"}
"""Members that are public only because torc's own packages use them."""


def _type(hint: Any) -> str:
    """Spell a type without module names, in the same way on every version of Python."""
    origin, arguments = get_origin(hint), get_args(hint)
    if origin in (Union, UnionType):
        return " | ".join(map(_type, arguments))
    if origin is Literal:
        return f"Literal[{', '.join(map(repr, arguments))}]"
    if origin:
        return f"{_type(origin)}[{', '.join(map(_type, arguments))}]"
    if isinstance(hint, list):
        return f"[{', '.join(map(_type, hint))}]"
    if isinstance(hint, ForwardRef):
        return hint.__forward_arg__
    return str({NoneType: None, ...: "..."}.get(hint, getattr(hint, "__name__", hint)))


def _signature(name: str, function: Any) -> str:
    """Write a function's signature as a code block, with a line for each parameter if need be."""
    signature, parts = inspect.signature(function), list[str]()
    for each in signature.parameters.values():
        if each.kind is each.KEYWORD_ONLY and not any(part.startswith("*") for part in parts):
            parts.append("*")
        if each.name not in ("self", "cls"):
            bare = each.replace(annotation=each.empty, default=each.empty)
            hint = "" if each.annotation is each.empty else f": {_type(each.annotation)}"
            default = "" if each.default is each.empty else f" = {each.default!r}"
            parts.append(f"{bare}{hint}{default}")
    is_constructor = function.__name__ == "__init__"
    returns = "" if is_constructor else f" -> {_type(signature.return_annotation)}"
    line = f"{name}({', '.join(parts)}){returns}"
    if len(line) > _WIDTH:
        line = "".join([f"{name}(\n", *(f"    {part},\n" for part in parts), f"){returns}"])
    return f"```python\n{line}\n```\n"


def _doc(thing: Any) -> str:
    return inspect.cleandoc(thing.__doc__) + "\n" if thing.__doc__ else ""


def _own_bases(cls: type) -> list[type]:
    """The class and those of its bases that torc defines, the most basic first."""
    return [base for base in reversed(cls.__mro__) if base.__module__.startswith("torc")]


def _members(cls: type) -> dict[str, Any]:
    """A class's public methods and properties, in the order written."""
    found = {name: member for base in _own_bases(cls) for name, member in vars(base).items()}
    return {
        name: member
        for name, member in found.items()
        if not name.startswith("_") and name not in _PLUMBING and name != "model_post_init"
        if inspect.isfunction(_function_of(member))
    }


def _function_of(member: Any) -> Any:
    if isinstance(member, property):
        return member.fget
    if isinstance(member, cached_property):
        return member.func
    return getattr(member, "__func__", member)


def _declaration(field: ast.AnnAssign) -> str:
    """A field's type and default, without quotes around the type or the checks of `Annotated`."""
    match field.annotation:
        case ast.Constant(value=str(hint)):
            pass
        case ast.Subscript(value=ast.Name(id="Annotated"), slice=ast.Tuple(elts=[plain, *_])):
            hint = ast.unparse(plain)
        case other:
            hint = ast.unparse(other)
    return f"{hint} = {ast.unparse(field.value)}" if field.value else hint


def _fields(cls: type) -> Iterator[tuple[str, str, str]]:
    """The name, declaration and docstring of each field. Only the source has all of these."""
    for base in _own_bases(cls):
        (definition,) = ast.parse(textwrap.dedent(inspect.getsource(base))).body
        assert isinstance(definition, ast.ClassDef)
        for field, after in pairwise([*definition.body, ast.Pass()]):
            if isinstance(field, ast.AnnAssign):
                name, declared = ast.unparse(field.target), _declaration(field)
                doc = ast.get_docstring(ast.Module([after], [])) or ""
                if not name.startswith("_") and not declared.startswith("ClassVar"):
                    yield name, declared, doc


def _attribute_table(rows: list[tuple[str, str, str]]) -> str:
    lines = ["| Attribute | Type and default | Meaning |", "| --- | --- | --- |"]
    for name, declared, doc in rows:
        cells = (f"`{name}`", f"`{declared}`", " ".join(doc.split()))
        lines.append("| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |")
    return "\n".join(lines) + "\n"


def _class(name: str, cls: type) -> Iterator[str]:
    """The paragraphs on a class. One that has fields is a record, whose methods are left out."""
    yield f"### {name}\n"
    if not _doc(cls).startswith(f"{cls.__name__}("):  # Python makes such a one up for a tuple.
        yield _doc(cls)
    if issubclass(cls, Enum):
        yield "Members: " + ", ".join(f"`{each.name}`" for each in cls) + ".\n"
    elif issubclass(cls, BaseException):
        yield "Bases: " + ", ".join(f"`{base.__name__}`" for base in cls.__bases__) + ".\n"
    elif cls is torc.AsyncClient:
        yield "It has the calls of [`Client`](#torcclient), for use with `await` or `async for`.\n"
    else:
        fields, init = list(_fields(cls)), vars(cls).get("__init__")
        if init and name.startswith("torc.") and not fields:
            yield from (_signature(cls.__name__, init), _doc(init))
        methods, properties = {}, []
        for key, member in _members(cls).items():
            function = _function_of(member)
            if isinstance(member, property | cached_property):
                returns = inspect.signature(function).return_annotation
                properties.append((key, _type(returns), _doc(function)))
            elif not fields:
                methods[key] = function
        if fields or properties:
            yield _attribute_table(fields + properties)
        for key, function in methods.items():
            yield from (f"#### {cls.__name__}.{key}\n", _signature(key, function), _doc(function))


@cache
def _names_in(module_name: str) -> dict[str, Any]:
    """A module's global names, with those that it imports only for type checkers."""
    module = sys.modules[module_name]
    names = dict(vars(module))
    for statement in ast.parse(inspect.getsource(module)).body:
        if isinstance(statement, ast.If) and ast.unparse(statement.test) == "TYPE_CHECKING":
            exec(ast.unparse(ast.Module(statement.body, [])), names)
    return names


def _classes_in(hint: Any, module_name: str) -> Iterator[type]:
    """The classes of torc that a type names."""
    if isinstance(hint, str):
        hint = eval(hint, _names_in(module_name))
    if inspect.isclass(cls := get_origin(hint) or hint) and cls.__module__.startswith("torc."):
        yield cls
    for argument in () if cls is Literal else get_args(hint):
        yield from _classes_in(argument, module_name)


def _returned(classes: Iterable[type]) -> set[type]:
    """The classes of torc that the calls and properties of these classes return or unpack."""
    members = (member for cls in classes for member in _members(cls).values())
    functions = (inspect.unwrap(_function_of(member)) for member in members)
    return {
        cls
        for function in functions
        for name, hint in function.__annotations__.items()
        if name == "return" or get_origin(hint) is Unpack
        for cls in _classes_in(hint, function.__module__)
    }


def page() -> str:
    """The text of docs/python-reference.md."""
    public = {f"torc.{name}": getattr(torc, name) for name in (*_FIRST, *torc.__all__)}
    public |= {f"torc.testing.{each.__name__}": each for each in (MemoryBroker, RunnerLost)}
    classes = {name: each for name, each in public.items() if inspect.isclass(each)}
    errors = {name: each for name, each in classes.items() if issubclass(each, BaseException)}
    used = _returned(classes.values())
    used |= _returned(each for each in used if not any(_fields(each)))  # The tables' rows.
    sections: dict[str, dict[str, type]] = {
        "Classes": {name: each for name, each in classes.items() if name not in errors},
        "Errors": errors,
        "What calls take and return": {
            each.__name__: each
            for each in sorted(used - {*classes.values()}, key=lambda each: each.__name__)
        },
    }
    parts = [_OPENING]
    for title, section in sections.items():
        parts.append(f"## {title}\n")
        parts += (part for name, each in section.items() for part in _class(name, each))
    parts.append("## Functions\n")
    for name, each in public.items():
        if name not in classes:
            parts += [f"### {name}\n", _signature(each.__name__, each), _doc(each)]
    return "\n".join(filter(None, parts))


if __name__ == "__main__":
    print(page(), end="")
