"""Reads the file in which a job may leave its metrics. It exists only if the job makes it."""

import json
import os
from contextlib import suppress

from torc.model.errors import InvalidInput
from torc.model.metrics import MAX_METRICS_BYTES, checked_metrics

VARIABLE = "TORC_METRICS_FILE"


def take(path: str) -> str | None:
    """Remove a metrics file and return the text to store, if any. Raises InvalidInput."""
    if not os.access(path, os.F_OK):  # The cheapest test, and all that most jobs cost.
        return None
    try:
        if not os.path.isfile(path):
            raise InvalidInput(f"{VARIABLE} is not a plain file")
        with open(path, "rb") as file:
            content = file.read(MAX_METRICS_BYTES + 1)
        if len(content) > MAX_METRICS_BYTES:
            raise InvalidInput(f"they are larger than the limit of {MAX_METRICS_BYTES // 1024} KiB")
        # As `json.loads` does, and PowerShell's `>` writes UTF-16.
        return checked_metrics(content.decode(json.detect_encoding(content)))
    except UnicodeError:
        raise InvalidInput("they are not UTF-8 text") from None
    except OSError as error:
        raise InvalidInput(f"{VARIABLE} cannot be read: {error.strerror}") from None
    finally:
        with suppress(OSError):
            os.unlink(path)
