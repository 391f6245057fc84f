"""Starts runners on machines that have no scheduler, through the system's `ssh`.

It is no `Backend`: nothing is queued or planned, and a runner lives only as long as its link.
"""

NAME = "ssh"
"""What `--runner` and `runner.type` call it."""
LINK_VARIABLE = "TORC_SSH_LINK"
"""On a host, names the socket that leads to the broker. It closes when the link ends."""
