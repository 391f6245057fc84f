"""Checks and compares labels, which a job requires and a runner offers."""

from collections.abc import Iterable

from torc.model.errors import InvalidInput

Labels = tuple[str, ...]
"""Sorted, without duplicates."""


def label_set(labels: Iterable[str]) -> Labels:
    """Check each label and return the canonical set."""
    unique = set(labels)
    for label in unique:
        if not label:
            raise InvalidInput("a label cannot be empty")
        if "," in label:
            raise InvalidInput(f"label {label!r} contains a comma; list the labels separately")
        if label != label.strip():
            raise InvalidInput(f"label {label!r} has leading or trailing whitespace")
    return tuple(sorted(unique))


def labels_from_flags(flags: Iterable[str]) -> Labels:
    """The set that repeated, comma-separated `--label` values spell."""
    return label_set(label for flag in flags for label in flag.split(","))


def covers(offered: Labels, required: Labels) -> bool:
    """Whether a runner may take a job. Unlabeled jobs go only to unlabeled runners."""
    return set(required) <= set(offered) if required else not offered
