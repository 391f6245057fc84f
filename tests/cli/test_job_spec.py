"""Every way of adding a job takes every field of JobSpec, and applies the same rules."""

import json

import pytest
from msgspec.structs import asdict

from torc import Client, NewJob, SpawnJobModel, TorcError, WorkflowBuilder, make_api
from torc.openapi_client import JobModel, SpawnJobsRequest
from torc.spec.job_spec import FIELDS

SAMPLES = {
    "name": "other",
    "command": "cat ${files.input.unread}",
    "priority": 7,
    "labels": ["gpu", "big"],
    "env": {"SEED": "007"},
    "invocation_script": "nice",
    "cancel_on_blocking_job_failure": False,
    "supports_termination": True,
    "workdir": "sub",
    "depends_on": ["writer"],
    "depends_on_regexes": ["^wri"],
    "input_files": ["made"],
    "input_file_regexes": ["^mad"],
    "output_files": ["unread"],
    "output_file_regexes": ["^unr"],
    "input_user_data": ["made"],
    "input_user_data_regexes": ["^mad"],
    "output_user_data": ["unread"],
    "output_user_data_regexes": ["^unr"],
    "resource_requirements": "big",
    "tags": [{"std.ResourceTag": {"cores": 2}}],
    "limits": {"licence": 2},
    "scheduler": "short",
    "timeout": "90s",
    "failure_handler": "again",
    "on_runner_lost": "hold",
    "stdio": {"mode": "combined"},
    "strict": True,
    "scratch": True,
    "fail_if": ["UVM_ERROR", "^Fatal"],
    "pass_if": ["PASSED$"],
    "parameters": {"seed": "007", "rate": 0.5, "n": 3, "fast": True},
}
"""A value other than the default for each field. A new field needs a line here."""

SECTIONS = {
    "files": [{"name": "made", "path": "made.txt"}, {"name": "unread", "path": "unread.txt"}],
    "user_data": [{"name": "made"}, {"name": "unread"}],
    "resource_requirements": [{"name": "big", "num_cpus": 2, "memory": "1g"}],
    "failure_handlers": [{"name": "again", "rules": [{"exit_codes": [3]}]}],
    "slurm_schedulers": [{"name": "short", "account": "lab"}],
}
EARLIER = [
    {"name": "parent", "command": "true"},
    {"name": "writer", "command": "true", "output_files": ["made"], "output_user_data": ["made"]},
]


class Ways:
    """Each method adds one job after the earlier ones, and returns the workflow's id."""

    def __init__(self, client, api, cli):
        self.client, self.api, self.cli = client, api, cli

    def spec(self, job):
        return self._create(job)

    def sweep(self, job):
        return self._create({"parameters": {"unused": "1:1"}} | job)

    def builder(self, job):
        flow = WorkflowBuilder("flow", **SECTIONS)
        for each in (*EARLIER, job):
            flow.add(**each)
        return self.client.create(flow)

    def add_jobs(self, job):
        self.client.add_jobs(workflow := self._create(), [NewJob(**job)])
        return workflow

    def jobs_create(self, job):
        flags = ["-n", job["name"], "-c", job["command"]]
        for key in job.keys() - {"name", "command"}:
            value = job[key] if isinstance(job[key], str) else json.dumps(job[key])
            flags += "--set", f"{key}={value}"
        self.cli("jobs", "create", workflow := self._create(), *flags)
        return workflow

    def job_model(self, job):
        self.api.create_job(JobModel(workflow_id=(workflow := self._create()), **job))
        return workflow

    def spawn(self, job):
        parent = self.client.job_named(workflow := self._create(), "parent")
        self.api.spawn_jobs(parent.id, SpawnJobsRequest(jobs=[SpawnJobModel(**job)]))
        return workflow

    def export_and_import(self, job):
        return self.client.import_workflow(self.client.export_workflow(self._create(job)))

    def edited_export(self, job):
        document = json.loads(self.client.export_workflow(self._create()))
        document["jobs"].append({"id": 0} | job)
        workflow = self.client.import_workflow(json.dumps(document))
        self.client.start(workflow, force=True)
        return workflow

    def stored(self, workflow):
        """Return the last job, but for its lineage and parent, and wherever a value is kept."""
        *_, job = self.client.jobs(workflow)
        fields = {"name": job.name, "command": job.command, "priority": job.priority}
        for part in (job.profile, job.details):
            fields |= {key: value for key, value in asdict(part).items() if value not in (None, ())}
        if "unused" in job.parameters:
            del fields["parameter_names"], fields["parameter_values"]
        pairs = self.client.dependencies(workflow)
        upstream = {before.name for after, before in pairs if after.id == job.id} - {"parent"}
        return fields | {
            "lineage": None,
            "generation": 0,
            "follows_writers": None,
            "upstream": upstream,
        }

    def _create(self, *jobs):
        return self.client.create({"name": "flow", **SECTIONS, "jobs": [*EARLIER, *jobs]})


@pytest.fixture
def ways(cli, redis_url):
    (cli.cwd / "unread.txt").touch()
    with Client(redis_url) as client:
        client.set_limit("licence", 5)
        api = make_api(redis_url)
        yield Ways(client, api, cli)
        api.client.close()


WAYS = ["sweep", "builder", "add_jobs", "jobs_create", "job_model", "spawn"]
PLAIN = {"name": "job", "command": "true"}


def test_every_field_has_a_sample():
    assert SAMPLES.keys() == set(FIELDS)


@pytest.mark.parametrize("way", [*WAYS, "export_and_import", "edited_export"])
def test_every_way_stores_every_field_as_a_spec_does(ways, way):
    plain = ways.stored(ways.spec(PLAIN))
    for field, value in SAMPLES.items():
        if (way, field) == ("edited_export", "command"):
            value = "false"  # An export's tokens are already filled.
        job = PLAIN | {field: value}
        expected = ways.stored(ways.spec(job))
        assert expected != plain, f"{field} has no effect"
        assert ways.stored(getattr(ways, way)(job)) == expected, field


@pytest.mark.parametrize("way", ["spec", *sorted(set(WAYS) - {"jobs_create"}), "edited_export"])
def test_every_way_applies_the_same_rules(ways, way):
    for fields, cause in [
        ({"labels": ["gpu"], "scheduler": "short"}, "both 'labels' and 'scheduler'"),
        ({"tags": SAMPLES["tags"], "resource_requirements": "big"}, "both a resource tag"),
        ({"command": " "}, "a command must be text that is not blank"),
        ({"workdir": "a\0b"}, "NUL"),
        ({"labels": ["a,b"]}, "contains a comma"),
        ({"env": {"1A": "x"}}, "environment variable '1A'"),
        ({"timeout": "0s"}, "more than zero"),
        ({"failure_handler": "agian"}, "did you mean 'again'"),
        ({"input_files": ["mad"]}, "did you mean 'made'"),
        ({"depends_on": ["nobody"]}, "unknown job 'nobody'"),
    ]:
        with pytest.raises(TorcError, match=cause):
            getattr(ways, way)(PLAIN | fields)


def test_added_jobs_may_wait_for_each_other_and_mix_ids_with_names(ways):
    client, workflow = ways.client, ways.spec(PLAIN)
    first = NewJob("first", "true", depends_on=["second"], input_files=["made"])
    by_id = [client.job_named(workflow, "job").id]
    second = NewJob("second", "true", depends_on=["parent"], depends_on_job_ids=by_id)
    client.add_jobs(workflow, [first, second])
    assert {(job.name, before.name) for job, before in client.dependencies(workflow)} == {
        ("first", "second"),
        ("first", "writer"),
        ("second", "parent"),
        ("second", "job"),
    }


def test_jobs_get_shows_the_fields_that_are_set(cli):
    cli("jobs", "create", cli.create([PLAIN]), "-n", "b", "-c", "true", "--set", "scratch=yes")
    assert "scratch" not in cli.json("jobs", "get", 1)
    assert cli.json("jobs", "get", 2)["scratch"] is True
