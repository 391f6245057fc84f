"""Files that travel through a file store, while only one end is up at a time."""

import os
import random
import shutil
import socket
import subprocess

import pytest

from tests.redis_server import free_port
from tests.support import TIMEOUT, wait_until
from torc.files.transfer.exchange import Exchange


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    """SeaweedFS on loopback. Yields the variables that lead to it, and to nothing else."""
    if not shutil.which("weed"):
        pytest.skip("install conda-forge's seaweedfs")
    folder, port = tmp_path_factory.mktemp("s3"), free_port()
    variables = {
        "AWS_ACCESS_KEY_ID": "dummy",
        "AWS_SECRET_ACCESS_KEY": "dummy",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "no_proxy": "127.0.0.1",
    }
    ports = [
        f"-{part}.port{kind}={port if (part, kind) == ('s3', '') else free_port()}"
        for part in ("master", "volume", "filer", "s3")
        for kind in ("", ".grpc")
    ]
    command = ["weed", "server", "-s3", f"-dir={folder}", "-ip=127.0.0.1", "-ip.bind=127.0.0.1"]
    command += [*ports, "-s3.port.iceberg=0", "-master.telemetry=false", "-volume.max=100"]
    command += ["-master.volumeSizeLimitMB=64", f"-s3.localSocket={folder}/s3"]
    command += [f"-filer.localSocket={folder}/filer"]
    with (
        (folder / "log").open("w") as log,
        subprocess.Popen(command, cwd=folder, env=os.environ | variables, stderr=log) as server,
    ):
        try:
            wait_until(lambda: server.poll() is not None or _is_open(port), 2 * TIMEOUT)
            assert server.poll() is None, (folder / "log").read_text()
            yield variables
        finally:
            server.kill()


def _is_open(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture(params=["file", pytest.param("s3", marks=pytest.mark.slow)])
def url(request, tmp_path, monkeypatch, namespace):
    monkeypatch.setattr(Exchange, "_read", lambda *_: pytest.fail("a file went through the broker"))
    if request.param == "file":
        return f"file://{tmp_path}/store"
    import fsspec

    for name, value in request.getfixturevalue("s3").items():
        monkeypatch.setenv(name, value)
    fsspec.filesystem("s3").mkdir(namespace)
    return f"s3://{namespace}/files"


def run_far(world, workflow, *statuses):
    runner = world.start_far()
    wait_until(lambda: world.statuses(workflow) == list(statuses))
    runner.stop()


def test_the_two_ends_take_turns(world, url):
    world.write("data/large", large := random.Random(1).randbytes(20_000_000))
    world.write("data/empty")
    jobs = [
        {"command": "cp -r data copy; echo said", "reads": ["data"], "writes": ["copy"]},
        {"command": "cp copy/large a; chmod 700 a", "reads": ["copy/large"], "writes": ["a"]},
        {"command": "head -c 5 a > b", "depends_on": ["j1"], "writes": ["b"], "labels": []},
        {"command": "cat b b > c", "reads": ["b"], "writes": ["c"]},
    ]
    workflow = world.create(*jobs, file_store=url)
    run_far(world, workflow, "completed", "completed", "ready", "blocked")
    assert os.listdir(world.home) == ["data"]
    shutil.rmtree(world.far)
    world.far.mkdir()
    world.start(workflow, output_dir=world.home / "torc_output", idle_timeout_seconds=0.1).result()
    run_far(world, workflow, *["completed"] * 4)
    world.wait(workflow)
    assert (world.home / "c").read_bytes() == large[:5] * 2
    assert (world.home / "copy/large").read_bytes() == large
    assert (world.home / "a").stat().st_mode & 0o777 == 0o700
    assert [log.read_text() for log in world.home.glob("torc_output/job_stdio/*")] == ["said\n"]


def test_a_rerun_collects_first_and_then_offers_the_new_inputs(world, url):
    jobs = [{"command": f"cp {n} {n}2", "reads": [n], "writes": [f"{n}2"]} for n in "ab"]
    world.write("a", "old")
    world.write("b", "same")
    workflow = world.create(*jobs, file_store=url)
    run_far(world, workflow, "completed", "completed")
    world.write("a", "new")
    world.rerun(workflow)
    assert world.statuses(workflow) == ["ready", "completed"]
    run_far(world, workflow, "completed", "completed")
    world.wait(workflow)
    assert [(world.home / name).read_text() for name in ("a2", "b2")] == ["new", "same"]


def test_what_a_stopped_runner_may_have_changed_is_not_taken_from_the_store(world, url):
    world.write("in", "old")
    reader = {"command": "cp in out", "reads": ["in"], "writes": ["out"], "depends_on": ["j0"]}
    workflow = world.create({"command": "printf new > in", "labels": []}, reader, file_store=url)
    here = world.start_here(workflow)
    wait_until(lambda: world.statuses(workflow) == ["completed", "ready"])
    here.stop()
    world.start_far()
    world.await_reason(workflow, "files_unserved")
    assert world.wait(workflow) == ["completed"] * 2
    assert (world.home / "out").read_text() == "new"


def test_a_store_that_cannot_be_written_holds_the_result_and_says_why(world):
    (blocker := world.folder / "store").touch()
    job = {"command": "echo made > out", "writes": ["out"]}
    workflow = world.create(job, file_store=f"file://{blocker}")
    world.start_far()
    assert "the file store" in world.await_reason(workflow, "files_blocked").text
    blocker.unlink()
    assert world.wait(workflow) == ["completed"]
    assert (world.home / "out").read_text() == "made\n"
