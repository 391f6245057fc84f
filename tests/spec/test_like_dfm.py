"""A task file that torc accepts means what it means to DV Flow's `dfm`."""

import re
import subprocess

import pytest

from tests.dvflow.corpus import CORPUS, DFM, ROWS, files_of
from torc import Client
from torc.spec import SpecError

BOOKKEEPING = re.compile(r"(^|/)(\.|dfm\.|log/|cache/|bin/dfm)|(\.log|_cmd\.sh|exec_data\.json)$")

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not DFM.exists(), reason="needs dv-flow-mgr")]

LIBRARY = """
package:
  name: lib
  with: {mode: {type: str, value: library}}
  tasks:
    - {export: prepare, run: echo prepared > out}
    - export: Show
      needs: [prepare]
      with:
        here: {type: str, value: "${{ srcdir }}"}
        via: {type: str, value: "${{ mode }}"}
        seed: {type: int, value: 1}
      run: |
        echo ${{ srcdir }} $DFM_SRCDIR ${{ here }} ${{ mode }} ${{ via }} ${{ seed }} > out
        env | grep ^DFM_PARAM_ | sort >> out
"""
FLOW = """
package:
  name: top
  imports: [lib]
  with: {mode: {type: str, value: top}}
  tasks:
    - {root: inherited, uses: lib.Show, with: {seed: 7}}
    - {root: needed, needs: [lib.Show]}
    - root: typed
      with:
        text: x y
        padded: "007"
        flag: true
        count: {type: int}
        unset: {type: bool}
        items: {type: list, value: [a, 1, "${{ text }}"]}
        mode: {type: str, value: own}
        joined: {type: str, value: "${{ mode }}-${{ count }}-${{ flag }}"}
      run: |
        echo ${{ padded }} ${{ joined }} ${{ unset }} ${{ rundir }} $DFM_TASK_NAME > out
        env | grep ^DFM_PARAM_ | sort >> out
    - {name: feeder, feeds: [fed], run: echo first > out}
    - {name: fed, run: cat ../top.feeder/out > out}
    - {root: heir, uses: fed}
    - {root: failing, needs: [fed], run: exit 3}
"""


@pytest.fixture
def compare(store, tmp_path, monkeypatch):
    """Run a task under torc and under dfm, and return the files that both have made."""

    def compare(task, **texts):
        ours, theirs = tmp_path / "ours", tmp_path / "theirs"
        for folder in (ours, theirs):
            for name, text in texts.items():
                path = folder / ("" if name == "flow" else name) / "flow.yaml"
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(text)
        monkeypatch.chdir(ours)
        client = Client(store=store)
        workflow = client.create("flow.yaml", tasks=[task])
        client.run(workflow)
        done = subprocess.run([DFM, "run", "--runner", "local", task], cwd=theirs)
        assert client.workflow(workflow).has_succeeded == (done.returncode == 0)
        made = files_of(ours, BOOKKEEPING)
        assert made == files_of(theirs, BOOKKEEPING)
        return made

    return compare


@pytest.mark.parametrize("task", ["inherited", "needed", "typed", "heir", "failing"])
def test_parameters_folders_and_needs(compare, task):
    assert compare(task, flow=FLOW, lib=LIBRARY)


@pytest.mark.parametrize(("file", "task"), ROWS)
def test_a_flow_of_the_corpus_runs_alike_or_is_refused(compare, file, task):
    try:
        compare(task, flow=(CORPUS / file).read_text())
    except SpecError as error:
        assert "dfm run --runner torc" in error.cause or "cycle" in error.cause
