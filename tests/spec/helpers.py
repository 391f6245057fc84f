from hypothesis import settings

from torc.spec import spec_from_data

seeded = settings(derandomize=True, deadline=None, max_examples=150, database=None)


def job(name, command="true", **fields):
    return {"name": name, "command": command, **fields}


def loaded(*jobs, **top):
    return spec_from_data({"name": "test", "jobs": list(jobs), **top})


def graph(*jobs, **top):
    return loaded(*jobs, **top).graph


def upstream(graph):
    """The names that each job waits for."""
    names = graph.jobs.names
    return {
        name: [names[index] for index in dependencies]
        for name, dependencies in zip(names, graph.jobs.dependencies, strict=True)
    }
