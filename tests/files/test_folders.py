"""Telling a workflow's folder from another at the same path."""

import errno
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import msgspec
import pytest

from torc.files import folders
from torc.files.folders import MARKER_FOLDER, identify_folder, sees_folder
from torc.model.workflow import WorkflowSettings


def refuse(*arguments):
    raise OSError(errno.ENOTSUP, "not here")


@pytest.fixture(params=["attribute", "marker", "read-only"])
def kind(request, monkeypatch, tmp_path):
    """How the file system lets a folder be marked."""
    if request.param != "attribute":
        monkeypatch.setattr(os, "setxattr", refuse, raising=False)
    elif not identify_folder(tmp_path).attribute:
        pytest.skip("this file system has no extended attributes")
    if request.param == "read-only":
        monkeypatch.setattr(folders, "_write_marker", refuse)
    return request.param


@pytest.fixture
def project(tmp_path):
    (tmp_path / "project").mkdir()
    return tmp_path / "project"


def workflow_in(path, /, **changes):
    folder = msgspec.structs.replace(identify_folder(path), **changes)
    return WorkflowSettings("test", folder=folder)


def test_a_folder_is_seen_only_while_it_is_at_its_path(kind, project):
    workflow, moved = workflow_in(project), project.with_name("moved")
    assert sees_folder(workflow)
    assert os.listdir(project) == [MARKER_FOLDER] * (kind == "marker")
    project.rename(moved)
    assert not sees_folder(workflow)
    shutil.copytree(moved, project)  # With its attributes and its marker.
    assert not sees_folder(workflow)
    shutil.rmtree(project)
    moved.rename(project)
    assert sees_folder(workflow)


def test_another_machine_knows_a_folder_by_its_mark_or_by_its_network_mount(
    kind, project, monkeypatch
):
    workflow = workflow_in(project, hostname="another")
    assert sees_folder(workflow) == (kind != "read-only")
    monkeypatch.setattr(os, "getxattr", refuse, raising=False)
    monkeypatch.setattr(folders, "is_on_network", lambda path: True)
    assert sees_folder(workflow)


def test_a_cloned_disk_with_the_same_inode_number_is_another_folder(kind, project, tmp_path):
    (clone := tmp_path / "clone").mkdir()
    workflow = workflow_in(project, path=str(clone), inode=clone.stat().st_ino, hostname="another")
    assert not sees_folder(workflow)
    identify_folder(clone)
    assert not sees_folder(workflow)


def test_git_neither_sees_the_mark_nor_cleans_the_folder_out_of_sight(kind, project):
    def git(*words):
        return subprocess.check_output(["git", "-C", project, *words], text=True)

    git("init", "-q")
    workflow = workflow_in(project)
    assert git("status", "--porcelain") == ""
    git("clean", "-fdx")
    assert sees_folder(workflow)


def test_those_who_mark_a_folder_at_once_agree(kind, project):
    with ThreadPoolExecutor(8) as threads:
        assert len(set(threads.map(identify_folder, [project] * 8))) == 1


def test_a_workflow_with_only_a_path_means_whatever_is_there(project):
    workflow = WorkflowSettings("test", submission_dir=str(project))
    assert sees_folder(workflow)
    project.rmdir()
    assert not sees_folder(workflow)
    assert not sees_folder(WorkflowSettings("test"))


def test_another_disk_mounted_at_the_path_is_another_folder(project):
    mounting = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"', project]
    if not shutil.which("unshare") or subprocess.run([*mounting, "true"]).returncode:
        pytest.skip("no mount namespaces here")
    script = (
        "import sys, msgspec; from torc.files.folders import *;"
        "print(sees_folder(msgspec.json.decode(sys.argv[1], type=WorkflowSettings)))"
    )
    asking = [sys.executable, "-c", script, msgspec.json.encode(workflow_in(project))]
    assert subprocess.check_output(asking, text=True) == "True\n"
    assert subprocess.check_output(mounting + asking, text=True) == "False\n"
