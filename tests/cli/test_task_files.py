"""Task files, as commands run them."""

import pytest

from tests.support import wait_until

FLOW = """
package:
  name: p
  tasks:
    - {name: build, run: 'echo $WORD > ${{ rundir }}/binary'}
    - root: smoke
      needs: [build]
      run: touch started; until [ -e $DFM_SRCDIR/go ]; do sleep 0.02; done; cp ../p.build/binary .
    - {root: clean, run: rm -r ../p.build}
    - {root: exporting, run: sh $DFM_SRCDIR/export.sh}
"""


@pytest.fixture
def folder(torc):
    (torc.cwd / "flow.yaml").write_text(FLOW)
    return torc.cwd


def test_only_the_named_tasks_run_also_in_a_rerun(torc, folder):
    assert "smoke, clean, exporting" in torc("run", "flow.yaml", code=1).stderr
    (folder / "go").touch()
    torc("run", "flow.yaml", "smoke", env={"WORD": "first"})
    (folder / "flow.yaml").write_text(FLOW.replace("echo $WORD", "echo edited"))
    torc("rerun", "flow.yaml")
    assert (folder / "rundir/p.smoke/binary").read_text() == "edited\n"
    torc("run", "flow.yaml", "clean")
    assert not (folder / "rundir/p.build").exists()


def test_two_workflows_at_once_keep_their_files_apart(torc, folder):
    first = torc.start("run", "flow.yaml", "smoke", env={"WORD": "first"})
    wait_until((folder / "rundir/p.smoke/started").exists)
    second = torc.start("run", "flow.yaml", "smoke", env={"WORD": "second"})
    wait_until((folder / "rundir-2/p.smoke/started").exists)
    (folder / "go").touch()
    assert first.wait() == second.wait() == 0
    assert (folder / "rundir/p.smoke/binary").read_text() == "first\n"
    assert (folder / "rundir-2/p.smoke/binary").read_text() == "second\n"


def test_a_task_fails_if_another_namespace_has_used_its_run_directories(torc, folder, namespace):
    first = torc.start("run", "flow.yaml", "smoke", env={"WORD": "first"})
    wait_until((folder / "rundir/p.smoke/started").exists)
    torc("run", "flow.yaml", "build", env={"WORD": "second", "TORC_NAMESPACE": f"{namespace}b"})
    (folder / "go").touch()
    assert "a newer workflow has used" in "".join(first.communicate())
    assert first.returncode == 1


def test_a_script_that_passes_variables_on_fails_its_task(torc, folder):
    (folder / "export.sh").write_text('echo A=1 >> "$DFM_ENV"; true')
    done = torc("run", "flow.yaml", "exporting", code=1)
    assert "dfm run --runner torc" in done.stdout + done.stderr


def test_an_import_runs_its_tasks_in_its_own_folder(torc, folder):
    script = "echo -I${{ srcdir }} /x${{ srcdir }} ${{ rundir }} $DFM_SRCDIR $PWD > out"
    (folder / "flow.yaml").write_text(
        f"package: {{name: p, tasks: [{{name: t, run: '{script}'}}]}}"
    )
    torc("create", "flow.yaml")
    torc("workflows", "export", 1, "-o", "saved.json")
    (copy := folder / "copy").mkdir()
    torc.cwd = copy
    torc("workflows", "import", "../saved.json")
    torc("run", 2)
    rundir = copy / "rundir/p.t"
    expected = f"-I{copy} /x{folder} {rundir} {copy} {rundir}\n"
    assert (rundir / "out").read_text() == expected and not (folder / "rundir").exists()
