import msgspec
import pytest

from torc.autoscale.planning.tags import placed, placement_name, resolve
from torc.model.errors import InvalidInput
from torc.model.graph import JobProfile
from torc.model.units import format_memory
from torc.schedulers.quoting import all_of
from torc.schedulers.request import Site
from torc.settings.cluster import HpcSettings, RunnerSettings
from torc.spec import spec_from_data

T = "type==X86_64"
CONFIG = msgspec.convert(
    {
        "defaults": {"cores": 2, "memory": "4G", "walltime": "2:00"},
        "lsf": {"queue": "normal", "project": "chipA", "resource_select": [T]},
        "slurm": {"queue": "batch", "project": "chipB", "constraints": ["x86"]},
        "resource_classes": {
            "large": {"cores": 8, "memory": "32G"},
            "gpu": {
                "cores": 4,
                "memory": "16G",
                "gpus": 1,
                "queue": "gpu_queue",
                "resource_select": ["ngpus>0"],
                "constraints": ["a100"],
            },
            "bare": {},
            "slow": {"cores": 3},
            "dup": {"resource_select": [T]},
            "either": {"resource_select": ["rhel8 || rhel9"]},
        },
    },
    RunnerSettings,
)


def load(*tags):
    tags = [tag if isinstance(tag, str) else {"std.ResourceTag": tag} for tag in tags]
    return spec_from_data({"name": "w", "jobs": [{"name": "j", "command": "true", "tags": tags}]})


def resolved(*tags, config=CONFIG, kind="lsf"):
    return resolve(load(*tags).graph.jobs.profiles[0].tag, Site(kind, config, HpcSettings()))


def row(found):
    return (
        found.cores.value,
        format_memory(found.memory_bytes.value),
        found.queue.value,
        found.walltime_seconds.value // 60,
        all_of(found.placement.predicates, " && "),
    )


LARGE, GPU = {"resource_class": "large"}, {"resource_class": "gpu"}
CASES = {
    "2": ([], (2, "4g", "normal", 120, T)),
    "3": (["std.ResourceTag"], (2, "4g", "normal", 120, T)),
    "4": ([{"cores": 4, "memory": "8G"}], (4, "8g", "normal", 120, T)),
    "5": ([{"memory": "512M"}], (2, "512m", "normal", 120, T)),
    "6": ([{"cores": 1}], (1, "4g", "normal", 120, T)),
    "7": ([{"queue": "sim"}], (2, "4g", "sim", 120, T)),
    "8": ([{"queue": ""}], (2, "4g", "normal", 120, T)),
    "9": ([LARGE], (8, "32g", "normal", 120, T)),
    "10": ([LARGE | {"walltime": "4:00"}], (8, "32g", "normal", 240, T)),
    "11": ([LARGE | {"cores": 16, "memory": "64G"}], (8, "32g", "normal", 120, T)),
    "12": ([LARGE | {"queue": "sim"}], (8, "32g", "normal", 120, T)),
    "13": ([GPU], (4, "16g", "gpu_queue", 120, f"({T}) && (ngpus>0)")),
    "14": ([GPU | {"queue": "sim"}], (4, "16g", "gpu_queue", 120, f"({T}) && (ngpus>0)")),
    "15": ([{"resource_class": "bare"}], (2, "4g", "normal", 120, T)),
    "16": ([{"resource_class": "slow"}], (3, "4g", "normal", 120, T)),
    "17": ([{"resource_class": "dup"}], (2, "4g", "normal", 120, T)),
    "18": ([{"resource_class": "either"}], (2, "4g", "normal", 120, f"({T}) && (rhel8 || rhel9)")),
    "19": ([{"resource_class": "", "cores": 6}], (6, "4g", "normal", 120, T)),
    "21": ([{"cores": 4}, {"memory": "8G"}], (4, "4g", "normal", 120, T)),
    "22a": ([{"walltime": "45"}], (2, "4g", "normal", 45, T)),
    "22b": ([{"walltime": "0:90"}], (2, "4g", "normal", 90, T)),
    "23-accepted": ([{"walltime": 45, "memory": "4GB"}], (2, "4g", "normal", 45, T)),
}


@pytest.mark.parametrize(("tags", "expected"), CASES.values(), ids=CASES)
def test_worked_case(tags, expected):
    found = resolved(*tags)
    assert row(found) == expected
    assert found.project.value == "chipA"


def test_case_1_an_empty_config_gives_the_declared_defaults():
    found = resolved(config=RunnerSettings())
    assert (*row(found), found.project.value) == (1, "1g", "", 60, "", "")


def test_case_20_class_names_are_case_sensitive():
    with pytest.raises(InvalidInput, match=r"class 'Large'\. Available classes: bare, dup, either"):
        resolved({"resource_class": "Large"})
    with pytest.raises(InvalidInput, match=r"Available classes: \(none\)"):
        resolved(LARGE, config=RunnerSettings())


@pytest.mark.parametrize(
    "tag", [{"walltime": ""}, {"walltime": "2h"}, {"walltime": "1:30:00"}, {"memory": "lots"}]
)
def test_case_23_a_value_that_cannot_be_read_is_refused(tag):
    with pytest.raises(InvalidInput, match=next(iter(tag))):
        resolved(tag)


@pytest.mark.parametrize("case", CASES)
def test_only_dropped_values_bring_a_warning(case):
    tags = CASES[case][0]
    warnings = [*load(*tags).warnings, *resolved(*tags).warnings]
    assert bool(warnings) == (case in ("11", "12", "14", "21"))


def test_each_value_names_its_source():
    found = resolved(GPU | {"walltime": "4:00"})
    assert found.cores.source == found.queue.source == "runner.resource_classes.gpu"
    assert (found.walltime_seconds.source, found.project.source) == ("tag", "runner.lsf.project")
    assert [one.source for one in found.predicates] == [
        "runner.lsf.resource_select",
        "runner.resource_classes.gpu",
    ]
    assert resolved({"cores": 4}).memory_bytes.source == "runner.defaults.memory"


def test_slurm_reads_its_own_section_and_no_lsf_predicate():
    found = resolved(GPU, kind="slurm")
    assert (found.project.value, found.placement.predicates) == ("chipB", ("x86", "a100"))
    assert resolved(kind="slurm").queue.value == "batch"


def test_a_placed_job_is_killed_at_its_walltime_or_its_own_earlier_timeout():
    found = resolved(GPU)
    assert placed(JobProfile(), found).time_limit_seconds == 7200
    assert placed(JobProfile(timeout_seconds=5), found).time_limit_seconds == 5
    own = JobProfile(timeout_seconds=9000)
    assert (placed(own, found).time_limit_seconds, placed(own, found).unplaced()) == (7200, own)
    assert placed(JobProfile(), found).shape.num_gpus == 1


def test_different_queues_or_predicates_are_different_placements():
    tags = [{}, {"queue": "a-b"}, {"queue": "ab"}, {"resource_class": "either"}]
    assert len({placement_name(resolved(tag).placement) for tag in tags}) == len(tags)
