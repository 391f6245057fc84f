"""Run graphs of shell jobs on laptops, clusters and dedicated machines.

The options below also work after the command, unless it has one of the same name.

Examples:
    torc run spec.yaml
    torc run --label windows --persistent
    torc status 1 -f json
"""

SECTIONS = {
    "Running": ("run", "exec", "create", "rerun", "wait", "cancel", "delete"),
    "Looking": ("status", "why", "failures", "compare", "top", "dashboard", "graph"),
    "On a cluster": (
        "submit",
        "watch",
        "recover",
        "remote",
        "slurm",
        "hpc",
        "resources",
        "scheduled-compute-nodes",
    ),
    "Records": (
        "workflows",
        "jobs",
        "results",
        "events",
        "files",
        "user-data",
        "resource-requirements",
        "failure-handlers",
        "job-dependencies",
        "compute-nodes",
        "limits",
    ),
    "Setting up": ("server", "serve", "users", "config", "doctor", "ping", "schema", "completions"),
}
