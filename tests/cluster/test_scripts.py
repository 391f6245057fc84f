import os
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.cluster.sites import HOUR, site
from torc.model.errors import InvalidInput
from torc.model.workflow import SlurmScheduler, WorkflowSettings
from torc.schedulers.quoting import join
from torc.schedulers.registry import backend_for
from torc.schedulers.request import Request
from torc.schedulers.script import batch_script

WORKFLOW = WorkflowSettings("test")
WORKER = Request("p", 4 * HOUR, cpus=4, memory_mib=8192, reserved_mib=8192)
NASTY = "a b'\"$(touch x)\n#SBATCH --time=7\n#BSUB -q other\nSCRIPT\né"


def command(request=WORKER, workflow=WORKFLOW, kind="slurm", **section):
    backend = backend_for(site(kind=kind, runner={kind: section}))
    return backend.prepare(1, workflow, request, "name")[0]


def after(flag, words):
    return words[words.index(flag) + 1]


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.lists(st.text(st.characters(codec="utf-8", exclude_characters="\0")), min_size=1))
def test_bash_reads_back_any_words_from_one_line(words):
    line = join([*words, NASTY])
    printed = subprocess.check_output(["bash", "-c", f"printf '%s\\0' {line}"])
    assert os.fsdecode(printed).split("\0")[:-1] == [*words, NASTY]
    assert "\n" not in line and "#" not in line


def test_names_and_paths_add_no_line_to_a_script():
    def script(text):
        request = Request("p", HOUR, scheduler=SlurmScheduler(text, text), placement=text)
        place = site(workdir=text, output_dir=text, config_file=text, torc=(text,))
        return batch_script(
            backend_for(place), 1, WorkflowSettings(text), request, {"TORC_HOME": text}
        )

    assert script(NASTY).count("\n") == script("plain").count("\n")
    assert "#" not in script(NASTY).removeprefix("#!")


def test_runners_on_several_nodes_do_not_end_each_other():
    request = Request("p", HOUR, nodes=2, worker_per_node=True)
    words = batch_script(backend_for(site()), 1, WORKFLOW, request, {}).split()
    assert {"srun", "--ntasks=2", "--wait=0", "--kill-on-bad-exit=0"} <= set(words)
    assert not any(word.startswith("--label") for word in words)


def test_each_scheduler_gets_time_and_memory_in_its_own_spelling():
    assert {"--time=04:00:00", "--mem=8192M", "--cpus-per-task=4", "--no-requeue"} <= set(command())
    words = command(kind="lsf")
    assert [after(flag, words) for flag in ("-W", "-n", "-M")] == ["4:00", "4", "8192MB"]


@pytest.mark.parametrize(
    ("section", "reserved"),
    [
        ({}, "8192MB"),
        ({"memory_per": "slot"}, "2048MB"),
        ({"memory_per": "slot", "reservation_suffix": "/job"}, "8192MB/job"),
        ({"bare_memory_unit": "GB"}, "8"),
    ],
)
def test_lsf_memory_follows_the_site(section, reserved):
    assert after("-R", command(kind="lsf", **section)) == f"rusage[mem={reserved}] span[hosts=1]"


def test_lsf_gets_queue_project_gpus_and_parenthesised_predicates():
    request = Request(
        "p", 60, cpus=1, gpus=2, queue="q", account="chip", predicates=("a", "b || c")
    )
    words = command(request, kind="lsf", bsub_extra=["-G", "dv"])
    assert [after(flag, words) for flag in ("-q", "-P", "-gpu", "-G")] == [
        "q",
        "chip",
        "num=2:j_exclusive=yes",
        "dv",
    ]
    assert after("-R", words).startswith("select[(a) && (b || c)] ")


def test_a_scheduler_and_the_defaults_become_sbatch_options():
    scheduler = SlurmScheduler(
        "s",
        "acct",
        mem="1.5g",
        qos="high",
        extra="--comment='a b' -C x",
        serialize_allocations=True,
    )
    defaults = {"mail-type": "END", "contiguous": True, "hold": False, "nice": 0}
    words = command(
        Request("s", HOUR, cpus=1, scheduler=scheduler),
        WorkflowSettings("w", slurm_defaults=defaults),
    )
    expected = {"--mem=1536M", "--qos=high", "--comment=a b", "-C", "x", "--dependency=singleton"}
    assert expected | {"--mail-type=END", "--contiguous", "--nice=0"} <= set(words)
    assert "--hold" not in words


@pytest.mark.parametrize("extra", ["--qos=high\nrm -r x", "other.sh", "--comment='open"])
def test_extra_takes_only_options(extra):
    with pytest.raises(InvalidInput, match="extra"):
        command(Request("s", HOUR, scheduler=SlurmScheduler("s", "a", extra=extra)))
