"""Offers the exceptions where the original's client keeps them."""

from torc.compat.models.exceptions import *  # noqa: F403
