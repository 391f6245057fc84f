"""Every model. Each can also be imported from a submodule named for it, such as `job_model`."""

import re
import sys

from torc.model.states import JobStatus as JobStatus
from torc.openapi_client.message_models import *  # noqa: F403
from torc.openapi_client.record_models import *  # noqa: F403
from torc.openapi_client.spawn_models import *  # noqa: F403

__path__: list[str] = []
for _name in [name for name in globals() if name[0].isupper()]:
    _submodule = re.sub("(?<=.)(?=[A-Z])", "_", _name).lower()
    sys.modules[f"{__name__}.{_submodule}"] = sys.modules[__name__]
