"""Failures, grouped by signature."""

from torc import Client
from torc.services.triage.failures import failure_groups

MISMATCH = "echo 'ERROR /work/run_{seed}/tb.sv(4{seed}) @ {seed}0 ns: got 0x{seed}f'; exit 1"


def regression(cli):
    return cli.spec(
        [
            {"name": "hang", "command": "echo 'Fatal: no response'; exit 2"},
            {"name": "alu_{seed}", "command": MISMATCH, "parameters": {"seed": "1:3"}},
            {"name": "good", "command": "echo 'ERROR is only a word'"},
            {"name": "report", "command": "true", "depends_on": ["hang"]},
        ]
    )


def test_the_largest_group_comes_first(cli):
    cli("run", regression(cli), code=1)
    with Client() as client:
        large, small = failure_groups(client.store, 1)
        assert failure_groups(client.store, 1, limit=1) == [large]
    assert large.signature == "ERROR <path>(<n>) @ <time>: got <n>"
    assert large.message == "ERROR /work/run_1/tb.sv(41) @ 10 ns: got 0x1f"
    assert (large.count, large.job_ids, large.example.name) == (3, [2, 3, 4], "alu_1")
    assert (small.signature, small.result.measures.return_code) == ("Fatal: no response", 2)
