"""The whole tree of commands."""

import re
import shlex

import pytest
from typer.core import TyperGroup

from tests.support import ROOT
from torc.cli import context, reference
from torc.cli.dispatch import left_out, tree


def examples(ctx):
    _, *rest = re.split(r"Examples?:\n", ctx.command.help)
    return [line.strip() for line in "".join(rest).splitlines() if "torc" in line]


def test_every_help_has_an_example():
    assert [reference.path_of(ctx) for ctx in reference.walk() if not examples(ctx)] == []


def test_every_example_names_real_commands_and_options():
    lines = {line for ctx in reference.walk() for line in examples(ctx) if line.startswith("torc ")}
    assert len(lines) > 100
    for line in lines:
        words = shlex.split(re.split(r" (?:\||>|<|&|#|<<)", line)[0])[1:]
        with context.invocation():
            command = tree.root()
            ctx = command.make_context("torc", words)
            while isinstance(command, TyperGroup):
                name, command, rest = command.resolve_command(ctx, ctx._protected_args + ctx.args)
                ctx = command.make_context(name, rest, parent=ctx)


def test_the_reference_is_current():
    stale = "run `python -m torc.cli.reference > docs/cli.md`"
    assert (ROOT / "docs/cli.md").read_text(encoding="utf-8") == reference.page(), stale


def test_what_is_left_out_says_what_to_use(cli):
    for command, advice in left_out.COMMANDS.items():
        assert advice in cli.refuses(*command.split(), code=2)
    for flag, advice in left_out.FLAGS.items():
        assert advice in cli.refuses("workflows", "init", flag, code=2)


def test_a_group_without_a_command_shows_its_help_and_exits_2(cli):
    shown = cli("jobs", code=2)
    assert shown.stdout == ""
    assert "Usage: torc jobs" in shown.stderr


def test_the_advice_names_real_commands():
    paths = set(map(reference.path_of, reference.walk()))
    for advice in (*left_out.COMMANDS.values(), *left_out.FLAGS.values()):
        for named in re.findall(r"`(torc(?: [a-z][a-z-]*)+)", advice):
            assert named in paths


@pytest.mark.parametrize(
    ("args", "hint"),
    [
        (["stats"], "did you mean 'status'"),
        (["jobs", "lsit"], "did you mean 'list'"),
        (["status", "one"], "torc status --help"),
        (["status", "sweep"], "'sweep' is not an id; `torc workflows list`"),
        (["delete", 1, "report"], "'report' is not an id"),
        (["jobs", "update", 1], "Error: give something to change"),
        (["status", 1, 2], "unexpected extra argument(s) (2)"),
        (["jobs", "list", 1, "--limit", "-1"], "Invalid value for '-l' / '--limit'"),
        (["events", 2], "did you mean 'torc events list 2'"),
        (["status", 1, "--db", "x"], "--standalone"),
    ],
)
def test_bad_usage_exits_2_with_a_hint(cli, args, hint):
    assert hint in cli.refuses(*args, code=2)
