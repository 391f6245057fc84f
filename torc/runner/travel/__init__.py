"""Brings inputs to a runner that works outside a workflow's folder, and takes its outputs home.

*Home* is the workflow's folder, and *away* is any other. `home_server` and `home_folder` run in a
process that sees the first. `away` and what it uses run in the runner.
"""
