"""Paths that are one file link their jobs, however they are spelled."""

import pytest

from tests.spec.helpers import graph, job, upstream
from torc import Client, NewJob, WorkflowBuilder
from torc.model.workflow import File

CASES = [
    # The writer's path and workdir, the reader's, and whether the reader waits.
    ("out.txt", None, "./out.txt", None, True),
    ("a//b/../out.txt", None, "a/out.txt", None, True),
    ("out.txt", "sub", "sub/out.txt", None, True),
    ("out.txt", None, "../out.txt", "sub", True),
    ("results/", None, "./results/deep/1.csv", None, True),
    ("{folder}/out.txt", None, "out.txt", None, True),
    ("results", None, "{folder}/results/1.csv", "elsewhere", True),
    ("out.txt", "{folder}/sub", "sub/out.txt", None, True),
    ("../beside.txt", None, "{folder}/../beside.txt", None, True),
    ("out.txt", "one", "./out.txt", "two", False),
    ("results", None, "results2/1.csv", None, False),
    ("{folder}2/out.txt", None, "2/out.txt", None, False),
]


def by_spec(client, written, writer_dir, read, reader_dir):
    jobs = [
        job("reader", input_files=["read"], workdir=reader_dir),
        job("writer", output_files=["written"], workdir=writer_dir),
    ]
    files = [{"name": "written", "path": written}, {"name": "read", "path": read}]
    return client.create({"name": "test", "jobs": jobs, "files": files}, hold=True)


def by_builder(client, written, writer_dir, read, reader_dir):
    files = [{"name": "written", "path": written}, {"name": "read", "path": read}]
    builder = WorkflowBuilder("test", files=files)
    builder.add("reader", "true", input_files=["read"], workdir=reader_dir)
    builder.add("writer", "true", output_files=["written"], workdir=writer_dir)
    return client.create(builder, hold=True)


def by_adding(client, written, writer_dir, read, reader_dir):
    workflow = client.create(WorkflowBuilder("test"), hold=True)
    client.files.add_all(workflow, [File("written", written), File("read", read)])
    client.add_jobs(workflow, [NewJob("reader", "true", input_files=["read"], workdir=reader_dir)])
    writer = NewJob("writer", "true", output_files=["written"], workdir=writer_dir)
    client.add_jobs(workflow, [writer])
    client.start(workflow, force=True)
    return workflow


@pytest.mark.parametrize("make", [by_spec, by_builder, by_adding])
def test_a_reader_waits_for_the_writer_of_the_same_file(make, store, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    client = Client(store=store)
    for *paths, waits in CASES:
        workflow = make(client, *(each and each.format(folder=tmp_path) for each in paths))
        assert list(store.jobs.upstream(workflow, 0)) == [1] * waits, paths


def test_a_file_with_a_writer_of_its_own_does_not_wait_for_the_writer_of_its_folder():
    made = graph(
        job("part", output_files=["part"]),
        job("check", input_files=["part"]),
        job("collect", output_files=["all"], depends_on=["check"]),
        files=[{"name": "part", "path": "out/part"}, {"name": "all", "path": "out"}],
    )
    assert upstream(made) == {"part": [], "check": ["part"], "collect": ["check"]}
