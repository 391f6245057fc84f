"""What a job learns of its resources, and what `strict` and `scratch` give it."""

import os
import stat

from tests.runner.jobs import needs, wait_for
from tests.support import wait_until

SHOW = "echo $TORC_NUM_CPUS ${TORC_MEMORY_MB--} ${OMP_NUM_THREADS--} ${MKL_NUM_THREADS--}"


def test_a_job_learns_its_cpus_and_memory_and_keeps_thread_counts_that_were_set(site, monkeypatch):
    for name in ("OMP_NUM_THREADS", "MKL_NUM_THREADS"):
        monkeypatch.delenv(name, raising=False)
    (site.folder / "show").write_text(f"{SHOW} > $TORC_JOB_NAME")
    declared = {"command": "sh show", "resource_requirements": "needs"}
    cases = [
        ({"command": "sh show"}, "1 - - -"),
        (declared, "2 256 2 2"),
        (declared | {"env": {"MKL_NUM_THREADS": 1}}, "2 256 2 1"),
        (declared | {"env": {"OMP_NUM_THREADS": 7}}, "2 256 7 -"),
        (declared | {"command": "OMP_NUM_THREADS=1 sh show"}, "2 256 1 -"),
    ]
    site.run(site.create([job for job, _ in cases], resource_requirements=[needs(num_cpus=2)]))
    assert [site.lines(f"j{n}") for n in range(len(cases))] == [[seen] for _, seen in cases]


def test_a_jobs_own_strict_beats_the_workflows(site):
    jobs = [{"command": "false; true"} | own for own in ({}, {"strict": True}, {"strict": False})]
    lax, strict = site.create(jobs), site.create(jobs, strict=True)
    site.run(lax)
    site.run(strict)
    assert site.statuses(lax) == ["completed", "failed", "completed"]
    assert site.statuses(strict) == ["failed", "failed", "completed"]


def test_each_attempt_gets_a_private_scratch_folder_that_is_removed(site):
    (site.folder / "fast").mkdir()
    use = """cd $TORC_SCRATCH_DIR && [ $TMPDIR = $PWD ] && [ -z "$(ls -A)" ] || exit 9
        mkdir locked; touch locked/file; chmod 500 locked; echo $PWD >> $OLDPWD/folders"""
    jobs = [
        f"{use}; cd -; {wait_for('go')}",
        {"command": f"{use}; exit 1", "env": {"TMPDIR": str(site.folder / "fast")}},
        {"command": '[ -z "$TORC_SCRATCH_DIR" ]', "scratch": False},
    ]
    workflow = site.create(jobs, scratch=True)
    runner = site.start(workflow)
    in_fast, in_use = sorted(site.await_lines("folders", 2), key=lambda path: "/fast/" not in path)
    assert os.path.dirname(in_fast) == str(site.folder / "fast")
    assert stat.S_IMODE(os.stat(in_use).st_mode) == 0o700
    site.touch("go")
    runner.result(30)
    assert [site.results(workflow, n)[0].measures.return_code for n in range(3)] == [0, 1, 0]
    assert not os.path.exists(in_use)
    assert not os.path.exists(in_fast)


def test_the_watchdog_removes_the_scratch_folder_of_a_killed_runner(site, torc):
    workflow = site.create([{"command": "echo $TMPDIR > folder; sleep 600", "scratch": True}])
    runner = torc.start("run", workflow)
    (folder,) = site.await_lines("folder")
    assert os.path.isdir(folder)
    runner.kill()
    wait_until(lambda: not os.path.exists(folder))
