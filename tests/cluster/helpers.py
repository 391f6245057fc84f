"""Specs and questions that the cluster tests share."""

import json

from torc.autoscale.allocations.ledger import read_ledger

WHOLE_NODE = {"name": "node", "num_cpus": 8, "memory": "1g", "runtime": "PT30M"}


def jobs(count, command="true", **fields):
    return [{"name": f"job{n}", "command": command} | fields for n in range(count)]


def node_jobs(torc, count, command="true", **top):
    """A spec whose jobs need an allocation each."""
    listed = jobs(count, command, resource_requirements="node")
    return torc.spec(listed, resource_requirements=[WHOLE_NODE], **top)


def needing(torc, count, command, needs=None, **top):
    """A spec of equal jobs, which need one CPU, 1g and ten minutes unless `needs` says more."""
    requirement = WHOLE_NODE | {"num_cpus": 1, "runtime": "PT10M"} | (needs or {})
    listed = jobs(count, command, resource_requirements="node")
    return torc.spec(listed, resource_requirements=[requirement], **top)


def tagged(name, command="true", **tag):
    return {"name": name, "command": command, "tags": [{"std.ResourceTag": tag}]}


def scheduled(name="nodes", action=None, **scheduler):
    """A spec's keys for one scheduler, with an action that fires at the start."""
    fired = {"trigger_type": "on_workflow_start", "action_type": "schedule_nodes"}
    return {
        "slurm_schedulers": [{"name": name, "account": "chip"} | scheduler],
        "actions": [fired | {"scheduler": name, "scheduler_type": "slurm"} | (action or {})],
    }


def configure(torc, **sections):
    (torc.cwd / "torc.yaml").write_text(json.dumps(sections))


def until(path):
    """A command that waits for a file."""
    return f"until [ -e {path} ]; do sleep 0.05; done"


def count(store, status, workflow_id=1):
    return store.workflows.get(workflow_id).counts[status]


def states(store, workflow_id=1):
    return [one.state for one in read_ledger(store, workflow_id).allocations]


def finished(process, code=0):
    """The stderr of a background command, once it has ended."""
    _, err = process.communicate(timeout=90)
    assert process.returncode == code and "Traceback" not in err, err
    return err
