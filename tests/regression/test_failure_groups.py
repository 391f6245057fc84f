"""Failures, grouped by signature."""

import pytest

from torc import Client
from torc.model.attempts import Measures
from torc.model.failures import failure_message, failure_signature

MISMATCH = "echo 'ERROR /scratch/run_{seed}/tb.sv(4{seed}) @ {seed}0 ns: got 0x{seed}f'; exit 1"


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
    summary = cli("run", regression(cli), code=1).stdout
    with Client() as client:
        large, small = client.failures(1)
        assert client.failures(1, limit=1) == [large]
    assert large.signature == "ERROR <path>(<n>) @ <time>: got <n>"
    assert large.message == "ERROR /scratch/run_1/tb.sv(41) @ 10 ns: got 0x1f"
    assert (large.count, large.job_ids, large.example.name) == (3, [2, 3, 4], "alu_1")
    assert (small.signature, small.result.measures.return_code) == ("Fatal: no response", 2)
    assert cli("failures", 1).stdout.splitlines() == [
        f"3 jobs: {large.signature}",
        f"    Job 2 (alu_1): {large.message}",
        "    Also 3, 4",
        "1 job: Fatal: no response",
        "    Job 1 (hang): Fatal: no response",
    ]
    first, _ = cli.items("failures", 1)
    assert (first["count"], first["job_ids"], first["parameters"]) == (3, [2, 3, 4], {"seed": "1"})
    for shown in (summary, cli("wait", 1, code=1).stdout):
        assert f"3 jobs: {large.signature}\n  Job 2 (alu_1) failed, code 1" in shown
        assert "alu_2" not in shown


def test_a_summary_names_ten_groups_and_counts_the_rest(cli):
    words = {"word": [f"w{letter}" for letter in "abcdefghijkl"]}
    job = {"name": "{word}", "command": "echo {word}; false", "parameters": words}
    assert "... and 2 more; see `torc failures 1`" in cli("run", cli.spec([job]), code=1).stdout


def test_a_workflow_without_failures_or_an_unknown_one(cli):
    cli("create", regression(cli))
    assert cli("failures", 1).stdout == "No job of workflow 1 has failed.\n"
    assert cli.items("failures", 1) == []
    assert "there is no workflow 9" in cli.refuses("failures", 9)


@pytest.mark.parametrize(
    ("code", "tail", "message"),
    [
        (1, "UVM_ERROR a.sv: late\nUVM_ERROR :    1\nUVM_FATAL :    0", "UVM_ERROR a.sv: late"),
        (
            2,
            "a.c:1: error: no x\n1 error generated.\nmake[1]: *** [a] Error 1",
            "a.c:1: error: no x",
        ),
        (
            1,
            "FAILED t.py::a - KeyError\n== 1 failed, 2 passed in 0.1s ==",
            "FAILED t.py::a - KeyError",
        ),
        (1, "İİİ\n\x1b[31mError: İ\x1b[0m\r\nbye\n", "Error: İ"),
        (1, "** TEST FAILED **\nbye", "** TEST FAILED **"),
        (139, "step 5\nErrors: 0", "killed by SIGSEGV"),
        (3, "one\ntwo\ntorc: its metrics are left out, since it failed", "two"),
        (3, None, "exit code 3"),
    ],
)
def test_the_message_is_the_line_that_names_the_cause(code, tail, message):
    assert failure_message(Measures(code, tail=tail)) == message


@pytest.mark.parametrize(
    ("one", "other", "are_alike"),
    [
        ("got ff expected 3a", "got 07 expected be", True),
        ("data=8'hxx at 2026-01-04T22:10:01Z", "data=32'd7 at 2027-11-14 02:00:59.5", True),
        (r"cannot open C:\runs\a\x.hex", "cannot open ../b_12/y.v", True),
        ("delta -1.5e-3 after 1.25 us", "delta 20 after 900ps", True),
        ("overflow in fifo 1", "underflow in fifo 1", False),
        ("state=IDLE", "state=BUSY", False),
    ],
)
def test_signatures_mask_values_but_not_words(one, other, are_alike):
    first, second = (failure_signature(Measures(1, tail=line)) for line in (one, other))
    assert (first == second) == are_alike, (first, second)
