"""Show the rules by which a workflow's jobs are retried.

Example:
    torc failure-handlers list 1
"""

from torc.cli.row_commands import Kind, row_commands
from torc.model.workflow import FailureHandler

app = row_commands(
    Kind(
        "failure-handlers",
        "failure_handlers",
        "failure handler",
        FailureHandler,
        ["id", "name", "rules"],
    )
)
