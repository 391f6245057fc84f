"""Short ways to write a spec's jobs."""


def job(name, command="true", **fields):
    return {"name": name, "command": command, **fields}


def gated(name, **fields):
    """A job that runs until a file named `NAME.go` exists."""
    return job(name, f"until [ -e {name}.go ]; do sleep 0.02; done", **fields)


def needs(name="small", **fields):
    return {"name": name, "num_cpus": 1, "memory": "256m", **fields}
