import pytest

from tests.runner.jobs import needs, wait_for
from torc.model.errors import InvalidInput
from torc.model.resources import checked_gpus
from torc.runner.host.gpu_variables import DEVICE_VARIABLES, find_vendor
from torc.runner.host.gpus import GpuPool

CUDA, HIP, ROCR, OPENCL, ZE = DEVICE_VARIABLES
NVIDIA, AMD, INTEL = "/dev/nvidiactl", "/dev/kfd", "/sys/module/i915"
FROM_SLURM = dict.fromkeys((CUDA, ROCR, OPENCL, ZE), "2,5")
AS_HIP = dict.fromkeys((HIP, CUDA, OPENCL), "5")


@pytest.mark.parametrize(
    ("drivers", "environ", "shown", "hidden"),
    [
        ({NVIDIA}, FROM_SLURM, {CUDA: "5"}, {CUDA: ""}),
        ({AMD}, FROM_SLURM, {ROCR: "5"}, {ROCR: ""}),
        ({INTEL}, FROM_SLURM, {ZE: "5"}, {ZE: "9999"}),
        ({NVIDIA, AMD, INTEL}, {CUDA: "2,5"}, {CUDA: "5"}, {CUDA: ""}),
        ({NVIDIA, AMD}, {CUDA: "2,5", ROCR: ""}, {CUDA: "5", ROCR: ""}, {CUDA: "", ROCR: ""}),
        ({INTEL}, {CUDA: "2,5"}, {CUDA: "5"}, {CUDA: ""}),
        ({AMD}, {CUDA: "2,5"}, AS_HIP, dict.fromkeys(AS_HIP, "-1")),
        (set(), {HIP: "2,5"}, AS_HIP, dict.fromkeys(AS_HIP, "-1")),
        ({AMD}, {ROCR: "0,2,3,5", HIP: "1,3"}, {ROCR: "5"}, {ROCR: ""}),
    ],
)
def test_a_job_gets_only_the_variables_of_the_vendor(drivers, environ, shown, hidden):
    vendor = find_vendor(environ, drivers.__contains__)
    assert vendor.visible(environ) == ["2", "5"]
    env = dict(environ)
    vendor.show(env, [])
    assert env == hidden | {"TORC_GPU_VISIBLE_DEVICES": ""}
    assert vendor.visible(env) == []
    vendor.show(env, ["5"])
    assert env == shown | {"TORC_GPU_VISIBLE_DEVICES": "5"}


def test_devices_keep_their_spelling():
    assert GpuPool({CUDA: "GPU-8f1e,MIG-GPU-2c/1/0"}, None).devices == [
        "GPU-8f1e",
        "MIG-GPU-2c/1/0",
    ]


def test_asking_for_more_gpus_than_are_visible_shares_them():
    assert GpuPool({CUDA: "2,5"}, 3).devices == ["2", "5", "2"]


def test_a_fraction_is_cut_so_that_its_like_fit():
    amounts = [0.25, 0.29, 1 / 6, 0.9999999999999, 2.0]
    assert [repr(checked_gpus(each)) for each in amounts] == [
        "0.25",
        "0.29",
        "0.1666",
        "0.9999",
        "2",
    ]


@pytest.mark.parametrize("amount", [1.5, -0.5, 0.00001, float("nan"), True, "half"])
def test_other_amounts_are_refused(site, amount):
    with pytest.raises(InvalidInput, match="num_gpus"):
        site.create(["true"], resource_requirements=[needs(num_gpus=amount)])


def test_quarters_fill_one_device_and_leave_the_other_whole(site, monkeypatch):
    monkeypatch.setenv(CUDA, "2,5")
    kinds = ["quarter"] * 5 + ["whole"]
    jobs = [
        {
            "command": f"echo ${CUDA} >> {kind}; {wait_for(f'end-{kind}')}",
            "resource_requirements": kind,
            "priority": 9 if number < 4 else number,
        }
        for number, kind in enumerate(kinds)
    ]
    amounts = {"quarter": 0.25, "whole": 1}
    requirements = [needs(num_gpus=gpus) | {"name": name} for name, gpus in amounts.items()]
    workflow = site.create(jobs, resource_requirements=requirements)
    runner = site.start(workflow, num_cpus=8)
    assert (site.await_lines("quarter", 4), site.await_lines("whole")) == (["2"] * 4, ["5"])
    assert site.statuses(workflow)[4] == "ready"
    site.touch("end-whole")
    assert site.await_lines("quarter", 5)[4] == "5"
    site.touch("end-quarter")
    assert runner.result(30).outcomes == {"completed": 6}


def test_a_fraction_survives_edits_and_an_export(torc):
    job = {"name": "a", "command": "true", "resource_requirements": "needs"}
    workflow = torc.create([job], resource_requirements=[needs(num_gpus=0.25)])

    def stored(workflow):
        listed = torc.json("resource-requirements", "list", workflow)["items"]
        return next(row for row in listed if row["name"] == "needs")

    torc("resource-requirements", "update", stored(workflow)["id"], "--num-gpus", "0.125")
    torc("workflows", "export", workflow, "-o", "export.json")
    imported = torc.json("workflows", "import", "export.json")["workflow_id"]
    assert stored(imported)["num_gpus"] == 0.125
