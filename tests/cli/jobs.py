"""Short ways to write a spec's jobs."""

from tests.runner.jobs import wait_for


def job(name, command="true", **fields):
    return {"name": name, "command": command, **fields}


def gated(name, **fields):
    """A job that runs until a file named `NAME.go` exists, or fails after a minute."""
    return job(name, f"{wait_for(f'{name}.go')}; [ -e {name}.go ]", **fields)
