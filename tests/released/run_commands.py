"""Runs each line of stdin as a torc command, and prints the exit codes and outputs as JSON.

It uses only `python -m torc`, so it works with any version.
"""

import io
import json
import runpy
import shlex
import sys


def run(line):
    sys.argv = ["torc", *shlex.split(line, comments=True)]
    streams = [io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(3)]
    sys.stdin, sys.stdout, sys.stderr = streams
    try:
        runpy.run_module("torc", run_name="__main__")
    except SystemExit as stop:
        return [line, stop.code or 0, *(each.buffer.getvalue().decode() for each in streams[1:])]
    finally:
        sys.stdin, sys.stdout, sys.stderr = sys.__stdin__, sys.__stdout__, sys.__stderr__


if __name__ == "__main__":
    print(json.dumps([run(line) for line in sys.stdin.read().splitlines()]))
