"""A study whose folder was renamed or copied."""

from tests.reruns.helpers import put, text


def test_a_spec_that_moved_with_its_folder_still_finds_its_workflow(cli):
    put(cli, "old/s.yaml", "{name: s, jobs: [{name: j, command: echo 1 > out}]}")
    cli("run", "old/s.yaml", "--workdir", "old")
    (cli.cwd / "old").rename(cli.cwd / "new")
    cli("rerun", 1, "--workdir", "new")
    put(cli, "new/s.yaml", "{name: s, jobs: [{name: j, command: echo 2 > out}]}")
    cli("rerun", "new/s.yaml")
    assert text(cli, "new/out") == "2"


def test_the_logs_and_the_setup_follow_a_workflow_to_its_new_folder(cli, monkeypatch):
    for folder in ("old", "new"):
        put(cli, f"{folder}/env.sh", f"export MODE={folder}")
    spec = cli.spec([{"name": "j", "command": "echo $MODE | tee out; false"}])
    monkeypatch.chdir(cli.cwd / "old")
    cli("run", spec, "--setup", ". ./env.sh", code=1)
    cli("rerun", 1, "--workdir", "../new", code=1)
    logs = [log.read_text() for log in (cli.cwd / "new/torc_output").rglob("*.o")]
    assert (text(cli, "new/out"), logs) == ("new", ["new\n"])
