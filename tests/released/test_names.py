"""Every command, flag, key and Python name that the release documents still exists."""

import json
import re
from pkgutil import resolve_name

import pytest

from tests.released.installation import HERE, assert_kept

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("released_docs")]


def test_commands_flags_and_their_choices(release, present):
    page = (release / "docs/cli.md").read_text()
    sections = re.findall(r"^#+ torc ?(.*)\n\n```text\n((?s:.*?))```", page, re.M)
    # A line is parsed whole before --help is acted on, so an unknown flag still fails it.
    lines = {"status --help --no-such-flag": []}
    for command, usage in sections:
        lines[f"{command} --help"] = []
        for flags, value in re.findall(r"^  (-[\w-]+(?:, -[\w-]+)*)( \S+)?", usage, re.M):
            choices = value.strip(" <>").split("|") if "|" in value else []
            for flag in flags.split(", "):
                lines[f"{command} --help {flag}{' 1' if value else ''}"] = choices
    assert len(sections) > 90 and len(lines) > 500
    ended = present.try_each(lines)
    assert [line for line in lines if ended[line].returncode] == ["status --help --no-such-flag"]
    lost = [
        (line, each) for line in lines for each in lines[line] if each not in ended[line].stdout
    ]
    assert lost == []


def test_settings_keep_their_keys_and_defaults(released, present):
    old = released.settings()
    assert {"namespace", "run.num_cpus", "runner.lsf.queue", "supervisor.interval"} <= set(old)
    assert_kept(old, present.settings(), {"namespace"})


def test_settings_are_read_from_the_same_variables(release, released, present):
    page = (release / "docs/configuration.md").read_text()
    named = re.findall(r"^\| `\w+` \| `(TORC_\w+)`", page, re.M)
    values = {name: f"/{name.lower()}" for name in named if name != "TORC_ACCESS_FILE"} | {
        "TORC_API_URL": "redis://127.0.0.1:1",
        "TORC_NAMESPACE": "chip",
        "TORC_LISTEN": "127.0.0.1",
        "TORC_LOG_LEVEL": "error",
        "TORC_RUNNER": "lsf",
        "TORC_RUNNER__POOL__MAX_WORKERS": "4",
        "TORC_CLIENT__RUN__NUM_CPUS": "3",
    }
    old = released.settings(**values)
    assert (old["runner.pool.max_workers"], old["run.num_cpus"]) == (4, 3)
    assert_kept(old, present.settings(**values))


def key_paths(schema, node, path=""):
    """Every key that a JSON Schema allows below `node`, as in `jobs.stdio.mode`."""
    if "$ref" in node:
        node = schema["$defs"][node["$ref"].rpartition("/")[2]]
    below = [*node.get("anyOf", []), *node.get("oneOf", []), *node.get("allOf", [])]
    below += [node.get(key) for key in ("items", "additionalProperties", "then", "else")]
    for each in below:
        if isinstance(each, dict):
            yield from key_paths(schema, each, path)
    for name, each in node.get("properties", {}).items():
        yield path + name
        if isinstance(each, dict):
            yield from key_paths(schema, each, f"{path}{name}.")


def test_spec_keys(released, present):
    schemas = [json.loads(torc("schema").stdout) for torc in (released, present)]
    old, new = (set(key_paths(schema, schema)) for schema in schemas)
    assert {"jobs.stdio.mode", "failure_handlers.rules.backoff", "package.tasks.uses"} <= old
    assert old - new == set()


def test_python_names_and_their_parameters(release, released, present):
    old, new = (
        json.loads(torc.run_python(HERE / "python_names.py")) for torc in (released, present)
    )
    pages = "".join(
        (release / f"docs/{name}.md").read_text() for name in ("python", "dynamic-jobs")
    )
    shown = set(re.findall(r"(?:`|\.)(\w+)", pages)) | set(old["JobStatus"]["members"]) - set(
        dir(str)
    )
    for each in old.values():
        each["members"] = {name: rest for name, rest in each["members"].items() if name in shown}
    # The builder takes any keyword, so the next test calls it. The docs never showed NewJob.
    del old["WorkflowBuilder"], old["NewJob"]["parameters"]
    assert "max_parallel_jobs" in old["Client"]["members"]["run"]
    assert "spawn_jobs" in old["api.DefaultApi"]["members"]
    assert_kept(old, new)


EVERY_OPTION = """
import torc

flow = torc.WorkflowBuilder("all", description="d", project="p", metadata={"k": 1}, env={"A": "1"})
first = flow.add("first", "true", outputs=["made.txt"], labels=["b", "a"], priority=2, retries=2)
flow.add("second", "true", depends_on=[first], env={"B": "2"}, workdir="sub", timeout="5m")
flow.add("third", "true", inputs=["made.txt"], limits={"seat": 1}, on_runner_lost="hold")
flow.add("fourth", "true", cpus=2, memory="1g", gpus=1, nodes=2, runtime="30m")
flow.add("fifth", "true", cancel_on_blocking_job_failure=False, cpus=3)
with torc.Client() as client:
    client.set_limit("seat", 1)
    workflow = client.create(flow, hold=True)
    client.add_jobs(workflow, [torc.NewJob("sixth", "true", 4, ["a"], depends_on_job_ids=[1])])
"""


def test_the_builders_options_make_the_same_workflow(released, present):
    tables = ["jobs", "files", "resource-requirements", "failure-handlers"]
    reports = [f"-f json {table} list 1" for table in tables]
    reports += ["-f json workflows get 1", "-f json job-dependencies job-job 1"]
    for torc in (released, present):
        torc.run_python("-c", EVERY_OPTION)
    assert_kept(released.each(reports), present.each(reports), {"timestamp"})


def test_python_import_paths(release):
    page = (release / "docs/dynamic-jobs.md").read_text()
    rows = dict(re.findall(r"^\| `(torc[\w.]*)` \|(.*)", page, re.M))
    functions = set(re.findall(r"`([a-z_]+)`", rows["torc"])) - {"setup_logging"}
    paths = [
        *(f"torc.exceptions:{name}" for name in re.findall(r"`(\w+)`", rows["torc.exceptions"])),
        *(f"torc.api:{name}" for name in functions),
        "torc.openapi_client.models:JobModel",
        "torc.openapi_client.models.job_model:JobModel",
        "torc.openapi_client.exceptions:ApiException",
        "torc.openapi_client.rest:ApiException",
    ]
    assert len(paths) == 16
    assert all(callable(resolve_name(path)) for path in paths)
