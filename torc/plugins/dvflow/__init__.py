"""Gives DV Flow the runner `torc`, and the package `torc` of tag types.

Every `dfm` command imports this package and `backend`, so both leave the rest of torc unloaded.
"""

import os


def dfm_runners() -> dict[str, type]:
    """Name the back end for `dfm run --runner`."""
    from torc.plugins.dvflow.backend import TorcBackend

    return {"torc": TorcBackend}


def dfm_packages() -> dict[str, str]:
    """Name the file that declares torc's tag types."""
    return {"torc": os.path.join(os.path.dirname(__file__), "flow.yaml")}
