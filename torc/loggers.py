"""Offers the original Torc's `setup_logging`, for the standard `logging` module."""

import logging
from collections.abc import Iterable
from logging.handlers import RotatingFileHandler
from pathlib import Path

from torc.model.units import parse_memory

_FORMAT = logging.Formatter("%(asctime)s %(levelname)s %(name)s: %(message)s")
_NEAREST_LEVEL = {"TRACE": "DEBUG", "SUCCESS": "INFO"}
_KEPT_FILES = 100


def setup_logging(
    filename: str | Path | None = None,
    console_level: str = "INFO",
    file_level: str = "DEBUG",
    mode: str = "w",
    rotation: str | None = "10 MB",
    packages: Iterable[str] | None = None,
) -> None:
    """Send the logs of torc and `packages` to stderr, and to a file that rotates at a size."""
    handlers: dict[logging.Handler, str] = {logging.StreamHandler(): console_level}
    if filename:
        size = parse_memory(rotation.replace(" ", "")) if rotation else 0
        Path(filename).open(mode).close()
        file = RotatingFileHandler(filename, "a", size, _KEPT_FILES, encoding="utf-8")
        handlers[file] = file_level
    for handler, level in handlers.items():
        handler.setLevel(_NEAREST_LEVEL.get(level.upper(), level.upper()))
        handler.setFormatter(_FORMAT)
    for name in {"torc", *(packages or ())}:
        logger = logging.getLogger(name)
        for replaced in logger.handlers:
            replaced.close()
        logger.handlers = list(handlers)
        logger.setLevel(min(handler.level for handler in handlers))
