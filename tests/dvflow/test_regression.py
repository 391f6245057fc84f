"""A regression that DV Flow runs has what one from a spec has: patterns, seeds, limits, triage."""

import json
import shutil

import pytest

from tests.workers.test_supervisor import receiver  # noqa: F401
from torc.services.triage.comparison import compare
from torc.services.triage.failures import failure_groups

pytestmark = pytest.mark.slow

BENCH = """
module tb;
  integer seed, test;
  initial if ($value$plusargs("seed=%d", seed) && $value$plusargs("test=%d", test)) begin
    if ($test$plusargs("waves=1")) begin $dumpfile("waves.vcd"); $dumpvars; end
    if (test == 1) $display("UVM_ERROR @ %0d: [/top/check] mismatch", seed);
    if (test == 2) $fatal(1, "overflow");
    if (test != 3) $display("PASSED");
  end
endmodule
"""
SIMULATIONS = """
package:
  name: p
  with:
    tests: {type: str, value: "1:4"}
    seeds: {type: str, value: "random:3"}
    waves: {type: int, value: 0}
  tasks:
    - {name: sources, uses: std.FileSet, with: {type: verilogSource, include: ["*.v"]}}
    - {name: build, uses: hdlsim.ivl.SimImage, needs: [sources], with: {top: [tb]}}
    - root: all
      uses: torc.Sweep
      needs: [build]
      strategy: {matrix: {test: "${{ tests }}", seed: "${{ seeds }}"}}
      tags: [torc.Output: {fail_if: ["^UVM_ERROR @"], pass_if: [PASSED]}]
      body:
        - name: sim
          uses: hdlsim.ivl.SimRun
          with: {plusargs: ["test=${{ this.test }}", "seed=${{ this.seed }}", "waves=${{ waves }}"]}
"""
HOPELESS = """
package:
  name: p
  tasks:
    - name: all
      strategy: {matrix: {n: [1, 2, 3, 4, 5, 6, 7, 8, 9]}}
      on_error: own:go_on
      body: [{name: t, run: "echo ERROR in ${{ matrix.n }}"}]
    - {root: report, needs: [all], tags: [torc.AfterFailures], run: touch out}
"""
GO_ON = """
from dv_flow.mgr import TaskDataResult

async def go_on(ctxt, input):
    return TaskDataResult()
"""


@pytest.mark.skipif(not shutil.which("iverilog"), reason="needs Icarus Verilog")
def test_random_seeds_fail_by_their_output_and_one_runs_again_with_waves(dfm, torc, client):
    dfm.flow(SIMULATIONS)
    (dfm.cwd / "tb.v").write_text(BENCH)
    said = dfm.run("all", code=1).stderr
    matched, fatal, silent = groups = failure_groups(client.store, 1)
    seed = matched.example.parameters["seed"]
    assert [group.count for group in groups] == [3, 3, 3]
    assert matched.message == f"UVM_ERROR @ {seed}: [/top/check] mismatch"
    assert fatal.message.endswith("overflow") and silent.message == "no line matched `PASSED`"
    assert f"3 jobs: {matched.message}\n    such as p.all.sim_0_0 test=1 seed={seed}\n" in said
    assert len({job.parameters.get("seed") for job in client.jobs(1)} - {None}) == 3
    assert "dfm run --runner torc" in torc("rerun", 1, code=1).stderr

    dfm.run("all", "-D", "tests=1", "-D", f"seeds={seed}", "-D", "waves=1", code=1)
    [again] = failure_groups(client.store, 2)
    assert (again.count, again.message) == (1, matched.message)
    assert "$enddefinitions" in dfm.read("p.all.sim_0_0/waves.vcd")
    found = {(each.kind, each.test) for each in compare(client.store, 1, 2)}
    assert {("still_failing", "p.all.sim test=1"), ("not_run", "p.all.sim test=4")} <= found


def test_max_failures_spares_a_report_and_one_notice_is_sent(dfm, client, receiver):  # noqa: F811
    dfm.flow(HOPELESS)
    (dfm.cwd / "own.py").write_text(GO_ON)
    hooks = {"webhooks": [{"url": receiver.url}]}
    (dfm.cwd / "torc.yaml").write_text(json.dumps({"supervisor": hooks}))
    dfm.env |= {"no_proxy": "127.0.0.1", "PYTHONPATH": str(dfm.cwd)}
    words = dfm.words("report", "-j", 1, fail_if="^ERROR", max_failures="30%")
    # After `on_error`, DV Flow itself fails to write its trace, so its exit code says nothing.
    said = dfm.start(*words).communicate(timeout=60)[1]
    statuses = [job.status for job in client.jobs(1)]
    assert statuses == ["failed"] * 3 + ["canceled"] * 6 + ["completed"]
    assert "reached max_failures (3)" in said and dfm.read("p.report/out") == ""
    [notice] = receiver.bodies
    assert [group["count"] for group in notice["failures"]] == [3] and notice["is_halted"]


def test_a_quick_failure_does_not_cut_a_matrix_short(dfm, client):
    dfm.flow("""
        package:
          name: p
          tasks:
            - root: all
              uses: torc.Sweep
              strategy: {matrix: {n: "1:5"}}
              tags: [torc.InProcess]
              body:
                - name: t
                  shell: pytask
                  run: |
                    assert input.name != "p.all.t_0"
                    await ctxt.exec(["true"])
    """)
    process = dfm.start(*dfm.words("all"))
    assert "AssertionError" in process.communicate(timeout=60)[1]
    assert [job.parameters["n"] for job in client.jobs(1)] == ["2", "3", "4", "5"]
