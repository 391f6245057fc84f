"""Imitates the original client's layout, in which each class has a module of its own."""

import re
import sys


def alias_submodules(module_name: str) -> None:
    """Make a module answer as its own submodule for each class: `job_model` for `JobModel`."""
    module = sys.modules[module_name]
    module.__path__ = []
    for name in [name for name in vars(module) if name[0].isupper()]:
        submodule = re.sub("(?<=.)(?=[A-Z])", "_", name).lower()
        sys.modules[f"{module_name}.{submodule}"] = vars(module)[submodule] = module
