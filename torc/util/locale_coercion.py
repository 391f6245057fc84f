"""Undoes the change that Python makes to its own environment under the C locale."""

import os

_SET_BY_PYTHON = ("C.UTF-8", "C.utf8", "UTF-8")


def without_coerced_locale(env: dict[str, str]) -> dict[str, str]:
    """A copy of this process's environment, with the LC_CTYPE that the process was started with.

    Under `LANG=C`, Python exports a UTF-8 LC_CTYPE (PEP 538). That would change how a child's
    `sort`, `grep` or `wc` reads bytes.
    """
    if env.get("LC_CTYPE") not in _SET_BY_PYTHON or env["LC_CTYPE"] != os.environ.get("LC_CTYPE"):
        return env
    import psutil  # It is slow to import, and seldom needed.

    original = psutil.Process().environ().get("LC_CTYPE")
    others = {name: value for name, value in env.items() if name != "LC_CTYPE"}
    return others if original is None else others | {"LC_CTYPE": original}
