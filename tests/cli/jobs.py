"""Short ways to write a spec's jobs."""


def job(name, command="true", **fields):
    return {"name": name, "command": command, **fields}


def gated(name, **fields):
    """A job that runs until a file named `NAME.go` exists, or fails after a minute."""
    return job(
        name,
        f"for n in $(seq 3000); do [ -e {name}.go ] && exit; sleep 0.02; done; exit 1",
        **fields,
    )


def needs(name="small", **fields):
    return {"name": name, "num_cpus": 1, "memory": "256m", **fields}
