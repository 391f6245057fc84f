from pathlib import Path

import pytest

from torc import InvalidInput, WorkflowBuilder


def test_options_become_a_shared_profile():
    flow = WorkflowBuilder("x")
    for name in "ab":
        flow.add(name, "true", labels=["w", "g"], cpus=4, memory="2g", runtime="2h", retries=2)
    graph = flow.graph()
    first, second = graph.jobs.profiles
    assert first is second and first.labels == ("g", "w")
    shape = first.shape
    assert (shape.num_cpus, shape.memory_mib, shape.runtime_seconds) == (4, 2048, 7200)
    assert graph.failure_handlers[0].rules[0].max_retries == 2


def test_a_list_that_the_caller_changes_later_is_read_anew():
    flow, earlier, labels = WorkflowBuilder("x"), [], []
    for name in "abc":
        labels.append(name)
        earlier.append(flow.add(name, "true", depends_on=earlier, labels=labels))
    jobs = flow.graph().jobs
    assert jobs.dependencies == [(), (0,), (0, 1)]
    assert [len(profile.labels) for profile in jobs.profiles] == [1, 2, 3]


def test_files_link_jobs_in_either_order_and_one_name_is_not_its_letters():
    flow = WorkflowBuilder("x")
    flow.add("read", "true", inputs=Path("./data.txt"), labels="gpu")
    flow.add("write", "true", outputs=["data.txt"])
    flow.add("last", "true", depends_on="read")
    jobs = flow.graph().jobs
    assert (jobs.dependencies, jobs.profiles[0].labels) == ([(1,), (), (0,)], ("gpu",))


def test_a_cycle_through_files_is_named():
    flow = WorkflowBuilder("x")
    flow.add("a", "true", inputs="f")
    flow.add("b", "true", outputs="f", depends_on="a")
    with pytest.raises(InvalidInput, match="a -> b"):
        flow.graph()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"name": "first"}, "already has a job"),
        ({"command": " "}, "command must be text"),
        ({"depends_on": ["frist"]}, "did you mean 'first'"),
        ({"priority": -1}, "'priority' must be at least 0"),
        ({"lables": ["a"]}, "did you mean 'labels'"),
        ({"labels": ["a,b"]}, "comma"),
        ({"labels": [3.5]}, "must be text"),
        ({"cpus": 0}, "cpus must be"),
        ({"memory": "lots"}, "not an amount of memory"),
        ({"env": {"1A": "x"}}, "environment variable"),
    ],
)
def test_a_bad_job_is_refused_by_name_and_not_added(options, cause):
    flow = WorkflowBuilder("x")
    flow.add("first", "true")
    with pytest.raises(InvalidInput, match=f"job '.*': .*{cause}"):
        flow.add(**{"name": "second", "command": "true"} | options)
    assert len(flow) == 1


def test_a_pattern_finds_the_jobs_that_were_added_before():
    flow = WorkflowBuilder("x")
    for round_ in range(2):
        flow.add(f"sim_{round_}", "true")
        flow.add(f"sum_{round_}", "true", depends_on_regexes=["^sim_"])
    assert flow.graph().jobs.dependencies == [(), (0,), (), (0, 2)]


def test_a_path_and_a_declared_file_at_that_path_are_one_file():
    flow = WorkflowBuilder("x", files=[{"name": "raw", "path": "./data/raw.csv"}])
    flow.add("read", "cat ${files.input.raw}")
    flow.add("write", "true", outputs="data/raw.csv")
    graph = flow.graph()
    assert (len(graph.files), graph.jobs.dependencies) == (1, [(1,), ()])
    assert graph.jobs.commands[0] == "cat ./data/raw.csv"
