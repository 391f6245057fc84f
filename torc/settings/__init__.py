"""Reads settings in layers: system, user, project folder, --config, environment, flags."""

from torc.settings.load import load_settings
from torc.settings.schema import Settings

__all__ = ["Settings", "load_settings"]
