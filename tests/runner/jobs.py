"""Commands that tests run as jobs, and ways to look at their processes."""

import sys

import psutil

PYTHON = f"{sys.executable} -I -S"

STUBBORN_TREE = """
    echo $$ >> pids
    sh -c 'trap "" TERM; echo $$ >> pids; exec sleep 600' &
    (setsid sh -c 'trap "" TERM; echo $$ >> pids; exec sleep 600' &)
    wait
"""
"""Writes three pids: its own, a child's that ignores SIGTERM, and a daemon's that does too."""


def wait_for(file):
    """Gives up after a minute, so that a failed test leaves nothing running."""
    return f"for i in $(seq 1200); do [ -e {file} ] && break; sleep 0.05; done"


def state_of(pid):
    try:
        return psutil.Process(pid).status()
    except psutil.NoSuchProcess:
        return psutil.STATUS_ZOMBIE


def are_gone(pids):
    return all(state_of(pid) == psutil.STATUS_ZOMBIE for pid in pids)


def is_suspended(pid):
    return state_of(pid) == psutil.STATUS_STOPPED


def needs(name="needs", **amounts):
    return {"name": name, "num_cpus": 1, "memory": "256m"} | amounts
