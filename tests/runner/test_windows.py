"""A real Windows Python, under Wine, as a runner for a Linux broker."""

import json
import os
import subprocess
import time

import psutil
import pytest

from tests.runner.jobs import needs
from tests.support import ROOT, wait_until

SCRIPT = str(ROOT / "tests/scripts/wine-python")
WINE = os.environ.get("TORC_TEST_WINE")
pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(
        not WINE, reason="run `tests/scripts/wine-python setup DIR .` and set TORC_TEST_WINE=DIR"
    ),
]

TICKS = """
import subprocess, sys, time
if sys.argv[1] == "parent":
    subprocess.Popen([sys.executable, __file__, "child", sys.argv[2]])
for _ in range(1200):
    with open(sys.argv[1], "a") as file:
        file.write("tick\\n")
    time.sleep(0.05)
"""


@pytest.fixture
def windows(site, torc):
    """Starts `torc run` with the label windows."""
    torc.program = SCRIPT
    torc.env["PYTHONPATH"] = f"Z:{ROOT}"

    def start(*words):
        command = ["run", WINE, "-m", "torc", "run", *words, "--label", "windows"]
        return torc.start(*command, "--num-cpus", 2, stderr=subprocess.STDOUT)

    yield start
    for process in processes_with(site, ""):
        if process.name() == "python.exe":
            process.kill()


def processes_with(site, word):
    """Wine's processes are not our descendants, so they are known by their folder."""
    found = psutil.process_iter(["cwd", "cmdline"])
    return [
        process
        for process in found
        if process.info["cwd"] == str(site.folder)
        and word in " ".join(process.info["cmdline"] or ())
    ]


def tell_runner(site, order):
    runner = site.store.runners.of(1)[0]
    code = f"import psutil; psutil.Process({runner.offer.pid}).{order}()"
    subprocess.run([SCRIPT, "run", WINE, "-c", code], stdin=subprocess.DEVNULL, check=True)


def create(site, *jobs, **top):
    listed = [{"command": job} if isinstance(job, str) else job for job in jobs]
    return site.create([{"labels": ["windows"]} | job for job in listed], **top)


def start_ticking(site, windows, *flags):
    (site.folder / "ticks.py").write_text(TICKS)
    workflow = create(site, "python ticks.py parent marker")
    runner = windows(workflow, *flags)
    site.await_lines("parent")
    site.await_lines("child")
    return workflow, runner


def test_a_workflow_crosses_from_linux_to_windows_and_back(site, windows):
    workflow = site.create(
        [
            "echo linux > story",
            {
                "command": "echo %OS% %TORC_JOB_NAME%>> story",
                "labels": ["windows"],
                "depends_on": ["j0"],
            },
            {"command": "echo back >> story", "depends_on": ["j1"]},
        ]
    )
    runner = windows(workflow, "--persistent")
    site.run(workflow)
    assert runner.wait(60) == 0, runner.stdout.read()
    assert site.lines("story") == ["linux", "Windows_NT j1", "back"]


def test_commands_mean_what_cmd_makes_of_them(site, windows):
    (site.folder / "a folder").mkdir()
    (site.folder / "a folder/show args.py").write_text(
        "import json, sys; json.dump(sys.argv[1:], open('args.json', 'w'))"
    )
    program = f"Z:{WINE}/python/python.exe".replace("/", "\\")
    workflow = create(
        site,
        rf'"{program}" "a folder\show args.py" "x & y" "say \"hi\"" "C:\end\\" grüße',
        "echo out& echo err 1>&2& exit /b 3",
        "cmd /c exit 5\necho second line> lines",
        {"command": "cd > where", "workdir": "a folder"},
        {"command": "echo packed", "stdio": {"mode": "packed"}},
        actions=[
            {
                "trigger_type": "on_workflow_start",
                "action_type": "run_commands",
                "commands": ["echo hi> hi"],
            }
        ],
    )
    runner = windows(workflow)
    assert runner.wait(60) == 0, runner.stdout.read()
    assert json.loads(site.lines("args.json")[0]) == ["x & y", 'say "hi"', "C:\\end\\", "grüße"]
    results = list(site.store.results.read(workflow))
    assert [result.measures.return_code for result in results] == [0, 3, 5, 0, 0]
    assert results[1].measures.tail.split() == ["out", "err"]
    assert site.lines("lines") == ["second line"]
    assert site.lines("a folder/where")[0].endswith("\\a folder")
    assert site.lines("torc_output/hi") == ["hi"]
    logs = {path.name for path in (site.folder / "torc_output/job_stdio").iterdir()}
    assert logs == {"job_wf1_j2_r1_a1.o", "job_wf1_j2_r1_a1.e", "packed"}


def test_cancel_kills_a_grandchild(site, windows):
    workflow, runner = start_ticking(site, windows)
    site.store.workflows.cancel(workflow)
    assert runner.wait(60) == 0, runner.stdout.read()
    assert site.statuses(workflow) == ["canceled"]
    wait_until(lambda: not processes_with(site, "marker"))


def test_a_killed_runner_takes_its_trees_along(site, windows):
    workflow, _ = start_ticking(site, windows)
    tell_runner(site, "kill")
    wait_until(lambda: site.outcomes(workflow) == ["lost"])
    wait_until(lambda: not processes_with(site, "marker"))


def test_an_idle_child_is_killed_and_named(site, windows):
    (site.folder / "leaves.py").write_text(
        "import subprocess, sys\n"
        "subprocess.Popen([sys.executable, '-c', 'import time; time.sleep(90)', 'marker'])"
    )
    workflow = create(site, "python leaves.py")
    runner = windows(workflow)
    assert runner.wait(60) == 0, runner.stdout.read()
    assert site.statuses(workflow) == ["completed"]
    assert "killed what the command left running: " in site.results(workflow)[0].measures.tail
    wait_until(lambda: not processes_with(site, "marker"))


def test_a_hung_runners_jobs_are_suspended_and_resumed(site, windows):
    start_ticking(site, windows, "--lease", 4)
    tell_runner(site, "suspend")

    def ticks():
        return len(site.lines("parent")), len(site.lines("child"))

    def stands_still():
        before = ticks()
        time.sleep(0.5)
        return ticks() == before and before

    frozen = wait_until(stands_still)
    tell_runner(site, "resume")
    wait_until(lambda: all(now > then for now, then in zip(ticks(), frozen, strict=True)))
    assert site.outcomes(1) == []


def test_memory_is_enforced(site, windows):
    hog = "python -c \"import time; b = b'x' * (200 << 20); time.sleep(60)\""
    job = {"command": hog, "resource_requirements": "needs"}
    workflow = create(site, job, resource_requirements=[needs(memory="100m")])
    runner = windows(workflow)
    assert runner.wait(60) == 0, runner.stdout.read()
    assert site.results(workflow)[0].measures.cause == "memory"


def test_background_work_is_awaited_and_strict_stops_at_a_failure(site, windows):
    (site.folder / "late.py").write_text("import time; time.sleep(1); open('late', 'w').write('x')")
    lines = "cmd /c exit 3\necho on> went_on"
    in_scratch = {"command": 'cd /d "%TORC_SCRATCH_DIR%"', "scratch": True}
    jobs = ["start /b python late.py", {"command": lines, "strict": True}, in_scratch]
    workflow = create(site, *jobs)
    windows(workflow).communicate(timeout=120)
    assert [site.results(workflow, n)[0].measures.return_code for n in range(3)] == [0, 3, 0]
    assert (site.lines("late"), site.lines("went_on")) == (["x"], [])


def test_a_setup_runs_in_cmd_and_a_folder_that_windows_marked_is_seen(site, torc, windows):
    (project := site.folder / "project").mkdir()
    job = {"name": "a", "command": "echo %MODE%> said", "labels": ["windows"]}
    for setup in ("set A=pr\nset MODE=%A%od\necho ran> setups", "cmd /C exit 3\nset MODE=prod"):
        spec = torc.spec([job], setup=setup)
        torc("run", WINE, "-m", "torc", "create", f"Z:{spec}", cwd=project)
    assert windows(1).wait(60) == 0
    assert (site.lines("project/setups"), site.lines("project/said")) == (["ran"], ["prod"])
    said, _ = (failing := windows(2)).communicate(timeout=60)
    assert failing.returncode == 1
    assert "the setup of workflow 2 ended early, with exit code 3" in said


def test_metrics_come_back_from_cmd(site, windows):
    workflow = create(site, 'echo {"loss": 0.50} > "%TORC_METRICS_FILE%"')
    runner = windows(workflow)
    assert runner.wait(60) == 0, runner.stdout.read()
    (result,) = site.store.results.read(workflow)
    assert result.measures.metrics == '{"loss":0.50}'


@pytest.mark.parametrize("mode", ["separate", "none", "packed"])
def test_patterns_judge_what_cmd_prints(site, windows, mode):
    patterns = {"fail_if": "^UVM_ERROR", "pass_if": "^PASSED$", "stdio": {"mode": mode}}
    commands = ["echo PASSED", "echo PASSED& echo UVM_ERROR late>&2", "echo other"]
    workflow = create(site, *({"command": each, **patterns} for each in commands))
    runner = windows(workflow)
    assert runner.wait(60) == 0, runner.stdout.read()
    causes = [each.measures.cause for each in site.store.results.read(workflow)]
    assert causes == [None, "fail_if", "pass_if"]
