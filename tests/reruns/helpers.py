"""Jobs that say when they have run."""

from tests.cli.jobs import job

DOWNSTREAM = "it depends on a job that runs again"
CONDITIONAL = "only if a job before it makes other outputs"


def logged(name, command="true", reads=(), writes=(), **fields):
    files = {"input_files": list(reads), "output_files": list(writes)}
    return job(name, f"echo {name} >> ran; {command}", **files | fields)


def files(*paths, **fields):
    """Files that are named by their paths."""
    return [{"name": path, "path": path, **fields} for path in paths]


def ran(cli, folder="."):
    """The jobs that have run since the last call."""
    log = cli.cwd / folder / "ran"
    names = sorted(log.read_text().split())
    log.write_text("")
    return names


def reasons(cli, *command):
    return {each["name"]: each["reason"] for each in cli.items(*command, "--dry-run")}


def put(cli, path, text):
    (cli.cwd / path).parent.mkdir(parents=True, exist_ok=True)
    (cli.cwd / path).write_text(text)


def text(cli, path):
    return (cli.cwd / path).read_text().strip()
