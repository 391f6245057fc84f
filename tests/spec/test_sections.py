"""Requirements, handlers, schedulers, actions and the workflow's settings."""

import pytest

from tests.spec.helpers import graph, job, loaded
from torc.model.graph import DEFAULT_PROFILE, NO_DETAILS, JobProfile, Sweep
from torc.model.resources import GIB, MIB, Requirement, ResourceTag
from torc.model.workflow import ExecutionConfig, ResourceMonitor, RetryRule, Stdio
from torc.spec import ChecksFailed, SpecError, spec_from_data

NEEDS = {"name": "r", "num_cpus": 2, "memory": "8g"}
SCHEDULER = {"name": "s", "account": "a"}
SCHEDULE = {
    "trigger_type": "on_workflow_start",
    "action_type": "schedule_nodes",
    "scheduler": "s",
    "scheduler_type": "slurm",
}
RUN = {"trigger_type": "on_jobs_ready", "action_type": "run_commands", "commands": ["x"]}


def test_a_plain_job_has_the_defaults():
    jobs = graph(job("a", labels=None, env=None)).jobs
    assert (jobs.profiles, jobs.details, jobs.priorities) == ([DEFAULT_PROFILE], [NO_DETAILS], [0])


def test_every_field_of_a_profile():
    result = graph(
        job("a", resource_requirements="r", labels=["w", "g", "w"], limits={"vcs": 2})
        | {"timeout": 90, "failure_handler": "h", "on_runner_lost": "hold"}
        | {"stdio": {"mode": "packed"}, "cancel_on_blocking_job_failure": False},
        resource_requirements=[NEEDS | {"limits": {"db": 1}}],
        failure_handlers=[{"name": "h", "rules": [{"exit_codes": 3, "delay": "1m", "backoff": 3}]}],
    )
    assert result.jobs.profiles[0] == JobProfile(
        labels=("g", "w"),
        requirement=Requirement("r", 2, 8 * GIB, runtime_seconds=3600, limits=(("db", 1),)),
        limits=(("vcs", 2),),
        timeout_seconds=90,
        failure_handler="h",
        on_runner_lost="hold",
        stdio=Stdio("packed"),
        cancel_on_blocking_job_failure=False,
    )
    assert result.failure_handlers[0].rules == (RetryRule((3,), delay_seconds=60, backoff=3),)


def test_only_the_first_resource_tag_and_its_written_fields_count():
    tags = ["other.Tag", {"std.ResourceTag": {"memory": 512, "cores": "4"}}, "std.ResourceTag"]
    spec = loaded(job("a", tags=tags), job("b", tags=["std.ResourceTag"]))
    assert [p.tag for p in spec.graph.jobs.profiles] == [ResourceTag(4, 512 * MIB), ResourceTag()]
    assert len(spec.warnings) == 2


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"command": None}, "needs 'command'"),
        ({"command": ""}, "cannot be empty"),
        ({"command": "a\0"}, "NUL"),
        ({"command": "a\udcff"}, "not valid UTF-8"),
        ({"priority": -1}, "at least 0"),
        ({"priority": 1.5}, "whole number"),
        ({"priority": True}, "whole number"),
        ({"labels": [""]}, "cannot be empty"),
        ({"labels": [" a"]}, "whitespace"),
        ({"labels": ["a"], "scheduler": "s"}, "both 'labels' and 'scheduler'"),
        ({"scheduler": "t"}, "unknown scheduler 't'; there is only 's'"),
        ({"failure_handler": "h"}, "unknown failure handler"),
        ({"resource_requirements": "R"}, "did you mean 'r'"),
        ({"resource_requirements": "r", "tags": ["std.ResourceTag"]}, "both a resource tag"),
        ({"tags": ["ResourceTag"]}, "did you mean 'std.ResourceTag'"),
        ({"tags": [{"std.ResourceTag": {"core": 1}}]}, "did you mean 'cores'"),
        ({"tags": [{"std.ResourceTag": None, "cores": 1}]}, "indented"),
        ({"tags": [{"std.ResourceTag": {"walltime": "2h"}}]}, "H:MM"),
        ({"env": {"A-B": "1"}}, "environment variable 'A-B'"),
        ({"limits": {"vcs": 0}}, "at least 1"),
        ({"timeout": 0}, "more than zero"),
        ({"timeout": "soon"}, "not a duration"),
        ({"on_runner_lost": "held"}, "did you mean 'hold'"),
        ({"input_files": ["f"]}, "unknown file 'f'"),
    ],
)
def test_bad_jobs(fields, message):
    with pytest.raises(SpecError, match=r"^jobs\[0\].*" + message):
        graph(job("a") | fields, resource_requirements=[NEEDS], slurm_schedulers=[SCHEDULER])


@pytest.mark.parametrize(
    ("top", "message"),
    [
        ({"slurm_config": {}}, "execution_config"),
        ({"access_groups": ["a"]}, "namespace"),
        ({"resource_requirements": [NEEDS, NEEDS]}, "duplicate name 'r'"),
        ({"resource_requirements": [NEEDS | {"memory": 1024}]}, "add a unit"),
        ({"slurm_schedulers": [SCHEDULER | {"walltime": "4:00"}]}, "ambiguous"),
        ({"slurm_defaults": {"Job-Name": "x"}}, "belongs in a scheduler"),
        ({"slurm_defaults": {"--qos": "x"}}, "without the dashes"),
        ({"actions": [RUN]}, "needs 'jobs'"),
        ({"actions": [RUN | {"jobs": ["b"]}]}, "unknown job 'b'"),
        ({"actions": [RUN | {"jobs": ["a"], "commands": []}]}, "needs 'commands'"),
        ({"actions": [SCHEDULE]}, "unknown scheduler"),
        ({"actions": [SCHEDULE | {"scheduler_type": None}]}, "needs both"),
        ({"execution_config": {"enable_cpu_bind": True}}, "needs mode 'slurm'"),
        ({"execution_config": {"mode": "slurm", "oom_exit_code": 0}}, "needs mode 'direct'"),
        ({"execution_config": {"mode": "slurm", "limit_resources": False}}, "cannot be false"),
        ({"execution_config": {"mode": "slurm", "srun_mpi": "a b"}}, "one word"),
        ({"execution_config": {"srun_mpi": "pmix"}}, "start_one_worker_per_node"),
        ({"metadata": {"a": object()}}, "cannot be stored"),
    ],
)
def test_bad_sections(top, message):
    with pytest.raises(SpecError, match=message):
        graph(job("a"), **top)


def test_settings():
    spec = loaded(
        execution_config={"termination_signal": "usr1", "stdio": {"delete_on_success": True}},
        resource_monitor={"compute_node": {"enabled": True, "cpu": False}},
        slurm_defaults={"exclusive": True, "comment": ["x"]},
        enable_ro_crate=True,
    )
    settings = spec.graph.settings
    assert settings.execution_config == ExecutionConfig(
        termination_signal="SIGUSR1", stdio=Stdio(delete_on_success=True)
    )
    assert settings.resource_monitor == ResourceMonitor(
        10, jobs=None, compute_node="summary", compute_node_cpu=False
    )
    assert (settings.slurm_defaults, len(spec.warnings)) == ({"exclusive": True}, 2)


@pytest.mark.parametrize(
    ("block", "wanted", "expected"),
    [(None, True, "summary"), (None, False, None), ({"enabled": True}, False, "summary")],
)
def test_resource_monitoring_is_on_unless_declined(block, wanted, expected):
    tree = {"name": "a", "jobs": [], "resource_monitor": block}
    settings = spec_from_data(tree, resource_monitoring=wanted).graph.settings
    assert settings.resource_monitor.jobs == expected


@pytest.mark.parametrize(
    ("needs", "scheduler", "cause"),
    [
        ({"runtime": "61m"}, {}, "runtime of 1h 1m but scheduler 's' has walltime 1h"),
        ({}, {"mem": "4096"}, "8g of memory"),
        ({"num_gpus": 2}, {"gres": "gpu:a100:1"}, "2 GPUs"),
        ({"num_nodes": 2}, {"nodes": 3}, "2 nodes"),
    ],
)
def test_jobs_must_fit_their_schedulers(needs, scheduler, cause):
    tree = {
        "name": "a",
        "jobs": [job("a", resource_requirements="r", scheduler="s")],
        "resource_requirements": [NEEDS | needs],
        "slurm_schedulers": [SCHEDULER | scheduler],
        "actions": [SCHEDULE],
    }
    with pytest.raises(ChecksFailed, match=cause) as caught:
        spec_from_data(tree)
    assert caught.value.loaded.graph == spec_from_data(tree, skip_checks=True).graph


def test_an_unbound_job_needs_one_scheduler_and_a_labeled_job_none():
    top = {"resource_requirements": [NEEDS], "slurm_schedulers": [SCHEDULER | {"mem": "1G"}]}
    graph(job("a", resource_requirements="r", labels=["x"]), **top)
    with pytest.raises(ChecksFailed):
        graph(job("a", resource_requirements="r"), **top)
    top["slurm_schedulers"].append({"account": "a", "mem": "0"})
    assert graph(job("a", resource_requirements="r"), **top).schedulers[1].name == "scheduler_2"


def test_sweeps_actions_and_the_summary():
    spec = loaded(
        job("a"),
        job("b{i}", parameters={"i": "1:3"}, depends_on=["a"]),
        job("c"),
        actions=[RUN | {"jobs": ["c"], "job_name_regexes": ["b[12]"]}, SCHEDULE],
        slurm_schedulers=[SCHEDULER],
    )
    assert spec.graph.sweeps == [Sweep("b{i}", 1, 3)]
    assert spec.graph.actions[0].jobs == (1, 2, 4)
    assert [spec.entry_of(index) for index in range(5)] == [0, 1, 1, 1, 2]
    expected = {"job_count": 5, "job_count_before_expansion": 3, "dependency_count": 3}
    expected |= {"has_schedule_nodes_action": True, "scheduler_names": ["s"]}
    assert expected.items() <= spec.summary.items()
