from pathlib import Path

import pytest

from tests.spec.helpers import upstream
from torc.model.resources import GIB, ResourceTag

LIBRARY = Path(__file__).parents[2] / "examples/tasks/lib"


def test_a_package(load, tmp_path):
    graph = load(
        """
        package:
          name: chip
          with: {top: core}
          tasks:
            - {name: sim, needs: [chip.compile], run: "../chip.compile/${{ top }}", shell: zsh}
            - {export: compile, run: make, feeds: [done]}
            - {name: done, needs: [sim]}
        """,
        "flow.dv",
    ).graph
    assert graph.settings.name == "chip"
    assert upstream(graph) == {
        "chip.sim": ["chip.compile"],
        "chip.compile": [],
        "chip.done": ["chip.sim", "chip.compile"],
    }
    assert graph.jobs.commands == ["../chip.compile/core", "make", "exit 0"]
    assert graph.jobs.profiles[0].shell == "zsh"
    details = graph.jobs.details[0]
    assert details.creates_workdir
    assert details.workdir == dict(details.env)["DFM_RUNDIR"] == str(tmp_path / "rundir/chip.sim")


def test_uses_inherits_all_but_tags(load):
    jobs = load("""
        tasks:
          - name: setup
          - name: base
            needs: [setup]
            with: {n: {type: int, value: 1}, args: [-a, "-n${{n}}"]}
            run: sim ${{ args }}
            tags: [{std.ResourceTag: {cores: "${{ n }}", walltime: 4:00}}]
          - {name: derived, desc: 2, uses: base, with: {n: 007}}
    """).graph.jobs
    assert jobs.commands[1:] == ["sim -a -n1", "sim -a -n007"]
    assert jobs.dependencies[2] == (0,)
    assert [p.tag for p in jobs.profiles[1:]] == [ResourceTag(1, walltime_seconds=14400), None]


def test_imported_tasks_run_only_if_needed(write, load):
    write(
        "tools/flow.yaml", "imports: [../spec.yaml]\ntasks: [{name: a, run: x}, {name: b, run: y}]"
    )
    write("more.yaml", "package: {name: other, tasks: [{name: c, run: z}]}")
    graph = load("""
        imports: [tools, {path: more.yaml, as: m}]
        tasks: [{name: mine, uses: m.c, needs: [tools.b]}]
    """).graph
    assert upstream(graph) == {"mine": ["tools.b"], "tools.b": []}
    assert graph.jobs.commands == ["z", "y"]


@pytest.mark.parametrize("library", [LIBRARY, LIBRARY / "hdl.yaml"])
def test_task_libraries(load, library):
    text = """
        tasks:
          - {name: a, uses: hdl.Compile, tags: [std.ResourceTag: {cores: 4, memory: "8G"}]}
          - {name: b, uses: hdl.Simulate, tags: [std.ResourceTag: {resource_class: large}]}
    """
    jobs = load(text, task_libraries=[library]).graph.jobs
    assert jobs.commands[0].startswith("iverilog")
    assert [p.tag for p in jobs.profiles] == [
        ResourceTag(4, 8 * GIB),
        ResourceTag(resource_class="large"),
    ]


@pytest.mark.parametrize(
    ("task", "cause"),
    [
        ("{name: b, strategy: {}}", "'strategy' is not supported"),
        ("{name: b, need: [a]}", "did you mean 'needs'"),
        ("{name: b, shell: pytask, run: x}", "pytask"),
        ("{name: b, run: '${{ n + 1 }}'}", "${{ n + 1 }} is not supported"),
        ("{name: b, run: '${{ m }}'}", "unknown parameter 'm'"),
        ("{name: b, run: '${{ m }}', with: {m: '${{ m }}'}}", "m -> m"),
        ("{name: b, uses: a, with: {seeds: 2}}", "did you mean 'seed'"),
        ("{name: b, uses: a, with: {seed: x}}", "whole number"),
        ("{name: b, uses: b}", "b -> b"),
        ("{name: b, uses: hdl.Compile}", "task_libraries"),
        ("{name: b, needs: [aa]}", "did you mean 'a'"),
        ("{name: b, needs: [b]}", "b -> b"),
        ("{name: a}", "duplicate task name 'a' (first on line 2)"),
        ("{name: b, root: b}", "just one"),
        ("{name: ../b}", "must suit a folder"),
        ("{name: b, tags: [std.ResourceTag: {project: x}]}", "unknown key 'project'"),
    ],
)
def test_bad_tasks(refusal, task, cause):
    error = refusal(f"tasks:\n- {{name: a, with: {{seed: {{type: int, value: 1}}}}}}\n- {task}\n")
    assert (error.file, error.line) == ("spec.yaml", 3)
    assert cause in error.cause


@pytest.mark.parametrize(
    "task",
    [
        "run: echo A=1 >> $DFM_ENV",
        "run: dfm-out env A=1",
        "run: x, with: {seed: 010}",
        "run: x, with: {waves: yes}",
        "run: x, with: {seed: {type: int, value: '08'}}",
        "run: 'x ${{ flags }}', with: {flags: [a, b]}",
        "run: x, with: {out: '${{ rundir }}/out'}",
        "run: x, uses: with_csh",
        "uses: std.FileSet",
    ],
)
def test_what_dfm_reads_otherwise_is_refused(refusal, task):
    other = "{name: with_csh, shell: csh, run: y}"
    error = refusal(f"package:\n name: p\n tasks:\n - {other}\n - {{name: a, {task}}}\n")
    assert error.line == 5 and "dfm run --runner torc" in error.cause


def test_one_root_runs_unnamed_only_if_it_stands_for_every_task(load, refusal):
    text = "tasks:\n- {name: base, run: x}\n- {name: a, uses: base}\n- {root: all, needs: [a]}\n"
    assert load(text).graph.jobs.names == ["all", "a"]
    assert "name the tasks" in refusal(text + "- {name: clean, run: y}").cause
    assert load(text, tasks=["a"]).graph.jobs.names == ["a"]
    assert "did you mean 'all'" in refusal(text, tasks=["al"]).cause
    assert "a spec of jobs" in refusal("name: n\njobs: []", tasks=["a"]).cause


def test_an_error_in_an_import_names_that_file(write, refusal):
    write("lib.yaml", "tasks:\n- name: a\n  run: ${{ nothing }}\n")
    error = refusal("imports: [lib.yaml]\ntasks: [{name: b, uses: lib.a}]")
    assert (Path(error.file).name, error.line) == ("lib.yaml", 3)
