"""Tags are recovered as they were written, and resolved against both tools' settings."""

import textwrap

import pytest

from torc import InvalidInput
from torc.autoscale.planning.tags import resolve
from torc.autoscale.scheduling import site_for
from torc.client.builder import WorkflowBuilder
from torc.model.resources import GIB

dv_flow = pytest.importorskip("dv_flow.mgr")

from torc.plugins.dvflow.options import read_options  # noqa: E402
from torc.plugins.dvflow.tags import Tags, job_options  # noqa: E402

CONFIG = """
runner:
  default: lsf
  pool: {min_workers: 0, max_workers: 16, idle_timeout: 300, launch_batch_size: 4}
  lsf:
    bsub_cmd: bsub
    queue: normal
    project: chipA
    resource_select: type==X86_64
    bsub_extra: []
    worker_dfm_path: dfm
  defaults: {memory: "4G", cores: 2, walltime: "2:00"}
  resource_classes:
    large: {cores: 8, memory: 32G}
    bare: {}
    gpu: {cores: 4, memory: 16G, queue: gpu_queue, resource_select: ["ngpus>0"]}
"""
FLOW = """
package:
  name: p
  with: {wide: {type: int, value: 6}}
  fragments: [more.yaml]
  types:
    - {name: Big, uses: std.ResourceTag, with: {memory: 64G}}
  tasks:
    - {name: none, run: x}
    - {name: empty, run: x, tags: [std.ResourceTag, std.Stable]}
    - {name: as_default, run: x, tags: [std.ResourceTag: {cores: 1, memory: 1G, walltime: "1:00"}]}
    - {name: large, run: x, tags: [std.ResourceTag: {resource_class: large, walltime: "4:00"}]}
    - {name: bare, run: x, tags: [std.ResourceTag: {resource_class: bare, cores: 16}]}
    - {name: gpu, run: x, tags: [std.ResourceTag: {resource_class: gpu, queue: sim}]}
    - {name: two, run: x, tags: [std.ResourceTag: {queue: sim}, std.ResourceTag: {cores: 9}]}
    - {name: derived, run: x, tags: [Big: {cores: "${{ wide }}"}]}
    - {name: heir, uses: large}
    - name: compound
      with: {count: {type: int, value: 5}}
      tags: [std.ResourceTag: {cores: 3}, torc.Retries: {retries: 2}]
      body:
        - {name: plain, run: x}
        - {name: own, run: x, tags: [std.ResourceTag: {cores: "${{ count }}"}]}
        - name: inner
          tags: [Big, torc.Labels: {labels: [vcs]}]
          body: [{name: deep, run: x}]
    - name: matrix
      strategy: {matrix: {size: [1, 7]}}
      tags: [std.ResourceTag: {resource_class: large}, torc.Limits: {limits: {vcs: 2}}]
      body:
        - {name: plain, run: x, tags: [torc.Timeout: {timeout: "${{ matrix.size }}m"}]}
        - {name: own, run: x, tags: [std.ResourceTag: {cores: "${{ this.size }}"}]}
    - name: family
      strategy: {select: {axes: {build: [opt, dbg]}}, body: [{name: cell, run: x}]}
      tags: [std.ResourceTag: {cores: 5}]
    - {name: chooser, needs: [family.dbg]}
    - {name: misspelt, body: [{name: a, run: x, tags: [std.ResourceTag: {core: 2}]}]}
    - {name: unknown, body: [{name: a, run: x, tags: [torc.Retry]}]}
"""
FRAGMENT = "fragment: {tasks: [{name: apart, run: x, tags: [std.ResourceTag: {cores: 1}]}]}"


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    (folder / ".dfm").mkdir()
    for name, text in (("flow.yaml", FLOW), ("more.yaml", FRAGMENT), (".dfm/config.yaml", CONFIG)):
        (folder / name).write_text(text)
    return folder


@pytest.fixture(scope="module")
def profiles(project):
    """Gives the profile of each job that a task would have, by name."""
    loader = dv_flow.PackageLoader()
    package = loader.load(str(project / "flow.yaml"))
    builder = dv_flow.TaskGraphBuilder(package, str(project / "rundir"), loader=loader)

    def profiles(task):
        nodes, tags = [builder.mkTaskNode(f"p.{task}")], Tags(builder)
        for node in nodes:
            nodes += [need for need, _ in node.needs if need not in nodes]
        tags.learn(nodes)
        workflow = WorkflowBuilder("test")
        for node in nodes:
            if getattr(getattr(node, "task", None), "body", None):
                workflow.add(node.name.removeprefix("p."), "x", **job_options(tags.of(node)))
        jobs = workflow.graph().jobs
        return dict(zip(jobs.names, jobs.profiles, strict=True))

    return profiles


def sizes(project, profiles):
    site = site_for(read_options([], str(project)).settings, str(project))
    resolved = {name: resolve(profile.tag, site) for name, profile in profiles.items()}
    return {
        name: (
            each.cores.value,
            each.memory_bytes.value // GIB,
            each.queue.value,
            each.walltime_seconds.value // 60,
        )
        for name, each in resolved.items()
    }


@pytest.mark.parametrize(
    ("task", "size"),
    [
        ("none", (2, 4, "normal", 120)),
        ("empty", (2, 4, "normal", 120)),
        ("as_default", (1, 1, "normal", 60)),
        ("apart", (1, 4, "normal", 120)),
        ("large", (8, 32, "normal", 240)),
        ("bare", (2, 4, "normal", 120)),
        ("gpu", (4, 16, "gpu_queue", 120)),
        ("two", (2, 4, "sim", 120)),
        ("derived", (6, 64, "normal", 120)),
        ("heir", (2, 4, "normal", 120)),
        ("chooser", (5, 4, "normal", 120)),
    ],
)
def test_a_tag_is_resolved_by_what_was_written(project, profiles, task, size):
    assert list(sizes(project, profiles(task)).values()) == [size]


def test_the_nearest_tag_of_each_type_counts_inside_a_compound_task(project, profiles):
    found = profiles("compound")
    assert {name: size[:2] for name, size in sizes(project, found).items()} == {
        "compound.plain": (3, 4),
        "compound.own": (5, 4),
        "compound.inner.deep": (2, 64),
    }
    assert {each.failure_handler for each in found.values()} == {"retry_2"}
    assert [name for name, each in found.items() if each.labels] == ["compound.inner.deep"]


def test_a_cell_of_a_matrix_has_its_own_values(project, profiles):
    found = profiles("matrix")
    cores = sizes(project, found)
    assert {name: (cores[name][0], each.timeout_seconds) for name, each in found.items()} == {
        "matrix.plain_0": (8, 60),
        "matrix.plain_1": (8, 420),
        "matrix.own_0": (1, None),
        "matrix.own_1": (7, None),
    }
    assert {each.limits for each in found.values()} == {(("vcs", 2),)}


@pytest.mark.parametrize(("task", "meant"), [("misspelt", "cores"), ("unknown", "torc.Retries")])
def test_a_slip_in_a_tag_that_dv_flow_never_reads_is_refused(profiles, task, meant):
    with pytest.raises(InvalidInput, match=f"did you mean '{meant}'"):
        profiles(task)


def test_the_layers_of_both_tools_and_the_options_are_merged(project, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DFM_INSTALL_CONFIG", str(tmp_path / "install.yaml"))
    (tmp_path / "install.yaml").write_text("lsf: {resource_select: [first], queue: site}")
    (tmp_path / "torc.yaml").write_text(
        textwrap.dedent("""
        runner:
          resource_classes: {large: {cores: 16}, ours: {gpus: 1}}
        """)
    )
    words = "run --runner torc -j 3 --runner-opt project=b --runner-opt=pool.max_workers=5 t --own"
    options = read_options(words.split(), str(project))
    runner = options.settings.runner
    assert (options.runner, options.parallel_jobs, runner.pool.max_workers) == ("lsf", 3, 5)
    assert (runner.lsf.queue, runner.lsf.project) == ("normal", "b")
    assert runner.lsf.resource_select == ("first", "type==X86_64")
    assert runner.resource_classes.keys() == {"large", "bare", "gpu", "ours"}
    assert runner.resource_classes["large"].cores == 16


@pytest.mark.parametrize(
    ("option", "cause"),
    [("slurm", "KEY=VALUE"), ("qeue=a", "did you mean 'queue'"), ("pool.max_workers=x", "whole")],
)
def test_a_bad_option_is_refused(project, option, cause):
    with pytest.raises(InvalidInput, match=cause):
        read_options(["--runner-opt", option], str(project))
