"""Offers every model, also from a submodule that is named for it, such as `job_model`."""

from torc.compat.models.messages import *  # noqa: F403
from torc.compat.models.records import *  # noqa: F403
from torc.compat.models.spawns import *  # noqa: F403
from torc.model.states import JobStatus as JobStatus
from torc.openapi_client.aliases import alias_submodules

alias_submodules(__name__)
