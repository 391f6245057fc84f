"""Run graphs of shell jobs on laptops, clusters and dedicated machines.

The options below also work after the command, unless it has one of the same name.

Examples:
    torc run spec.yaml
    torc run --label windows --persistent
    torc status 1 -f json
"""
