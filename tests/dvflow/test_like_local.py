"""`dfm run --runner torc` gives the exit status and the files of `dfm run --runner local`."""

import shutil

import pytest

from tests.dvflow.corpus import CORPUS, ROWS
from torc.services.triage.failures import failure_groups

DATA = """
package:
  name: p
  types:
    - {name: Note, with: {text: {type: str, value: ""}}}
  tasks:
    - {name: files, uses: std.FileSet, with: {type: text, include: "*.txt"}}
    - name: emit
      run: |
        echo "WORD=it's \\$here" >> $DFM_ENV
        echo /opt/tool >> $DFM_PATH
        echo to the log; echo and errors >&2
    - name: python
      needs: [files]
      shell: pytask
      run: own.task
    - name: inline
      needs: [python]
      uptodate: false
      shell: pytask
      run: |
        from dv_flow.mgr import TaskDataResult
        count = (input.memento or {"count": 0})["count"] + 1
        ctxt.create("out", f"{count} {[getattr(each, 'text', 0) for each in input.inputs]}")
        return TaskDataResult(memento={"count": count})
    - root: last
      needs: [emit, inline, python]
      with: {seed: {type: int, value: 7}}
      run: echo "$WORD $DFM_PARAM_SEED $DFM_CORES $PATH $OUTER $(pwd)" >> out
"""
MODULE = """
import pydantic
from dv_flow.mgr import TaskDataItem, TaskDataResult

class Own(TaskDataItem):
    text: str = "own"

class Memento(pydantic.BaseModel):
    files: list[str]

async def task(ctxt, input):
    print("said by the task")
    ctxt.info("a marker")
    status = await ctxt.exec(["sh", "-c", "echo $OUTER $DFM_RUN_ID"], logfile="echo.log")
    output = [ctxt.mkDataItem("p.Note", text="note"), Own(type="p.Note")]
    memento = Memento(files=input.inputs[0].files)
    return TaskDataResult(status=status, output=output, memento=memento)
"""
FAILURES = """
package:
  name: p
  tasks:
    - {name: exits, run: echo last words; sleep 1; exit 4}
    - name: returns
      shell: pytask
      run: |
        from dv_flow.mgr import TaskDataResult
        status = await ctxt.exec(["sh", "-c", "echo FATAL: stuck; sleep 1; exit 2"])
        return TaskDataResult(status=status)
    - {name: raises, shell: pytask, run: "ctxt.info('before')\\nraise KeyError('lost')"}
    - {root: after, needs: [exits, returns, raises], run: touch never}
"""
SUBGRAPH = """
package:
  name: p
  tasks:
    - {name: child, run: echo made > out}
    - root: parent
      shell: pytask
      run: |
        await ctxt.exec(["echo", "one"], logfilter=lambda line: line)
        await ctxt.exec(["echo", "two"])
        await ctxt.run_subgraph([ctxt.runner.builder.mkTaskNode("p.child")])
"""


def names(client, workflow_id):
    return sorted(job.name for job in client.jobs(workflow_id))


def test_data_flows_alike_and_only_what_is_out_of_date_runs_again(dfm, client):
    dfm.flow(DATA)
    dfm.env["OUTER"] = "outer"
    (dfm.cwd / "own.py").write_text(MODULE)
    (dfm.cwd / "a.txt").touch()
    code, files = dfm.compare("last", runs=2)
    assert code == 0 and files["rundir/p.inline/out"].startswith("2 ['note', 'own'")
    assert files["rundir/p.last/out"].startswith("it's $here 7 ")
    assert names(client, 1) == ["p.emit", "p.files", "p.inline", "p.last", "p.python"]
    assert names(client, 2) == ["p.files", "p.inline", "p.last"]  # FileSet edits its parameter.


@pytest.mark.slow
def test_a_run_with_nothing_to_do_leaves_no_workflow(dfm, client):
    dfm.flow("package: {name: p, tasks: [{root: say, uses: std.Message, with: {msg: hello}}]}")
    assert "p.say: hello" in dfm.run("say").stdout
    assert "hello" not in dfm.run("say").stdout
    assert [each.settings.name for each in client.workflows()] == ["p.say"]


@pytest.mark.slow
def test_failures_are_alike(dfm, client):
    dfm.flow(FAILURES)
    code, files = dfm.compare("after")
    assert code == 4 | 1 | 2 and files["rundir/p.exits/p.exits.log"] == "last words\n"
    groups = failure_groups(client.store, 1)
    assert {g.example.name: (g.result.measures.return_code, g.message) for g in groups} == {
        "p.exits": (4, "last words"),
        "p.raises": (1, "KeyError: 'lost'"),
        "p.returns": (2, "FATAL: stuck"),
    }


@pytest.mark.slow
def test_a_task_that_builds_others_stays_in_dfm_and_its_commands_are_jobs(dfm, client):
    dfm.flow(SUBGRAPH)
    code, files = dfm.compare("parent")
    assert code == 0 and files["rundir/p.child/out"] == "made\n"
    assert names(client, 1) == ["p.child", "p.parent", "p.parent#2"]


@pytest.mark.slow
def test_the_cache_spares_a_job(dfm, client, tmp_path_factory):
    cache = tmp_path_factory.mktemp("cache")
    dfm("cache", "init", cache)
    dfm.env["DV_FLOW_CACHE"] = str(cache)
    dfm.flow("package: {name: p, tasks: [{root: t, cache: true, run: echo $RANDOM$$ > out}]}")
    dfm.run("t")
    first = dfm.read("p.t/out")
    shutil.rmtree(dfm.cwd / "rundir")
    dfm.run("t")
    assert dfm.read("p.t/out") == first and len(list(client.workflows())) == 1


@pytest.mark.slow
@pytest.mark.parametrize(("file", "task"), ROWS)
def test_a_flow_of_the_corpus(dfm, file, task):
    shutil.copy(CORPUS / file, dfm.cwd / "flow.yaml")
    assert dfm.compare(task)[0] == 0
