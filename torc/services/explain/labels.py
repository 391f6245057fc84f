"""Explains why no runner covers a label set."""

from torc.model.labels import Labels, covers, label_set
from torc.services.explain.facts import Facts
from torc.services.explain.reason import (
    Reason,
    command,
    listed,
    name_labels,
    name_runner,
    run_command,
)

LABEL_KINDS = ("missing_label", "split_labels")
"""The reasons that name the labels themselves."""


def uncovered(facts: Facts, labels: Labels, job_id: int) -> Reason:
    """Say which labels the runners lack, and how to start a runner or relabel the jobs."""
    start = f"Start a runner with {run_command(facts.workflow.id, labels)}"
    if not labels and facts.ledger.site:
        start = f"Ask for allocations with `torc watch {facts.workflow.id} --auto-schedule`"
    for other in facts.all_runners:
        own = other.offer.workflow_id
        if covers(other.offer.labels, labels) and own not in (None, facts.workflow.id):
            text = f"no matching runner has joined; {name_runner(other)} serves only workflow {own}"
            return Reason("no_runner", text, f"{start}.", is_stuck=True)
    if not labels and not facts.runners:
        return Reason("no_runner", "no runner is active", f"{start}.", is_stuck=True)
    either = f"{start}, or {_relabel(facts, labels, job_id, 'LABELS')}."
    if not labels:
        text = "every active runner has labels, and unlabeled jobs go only to runners without any"
        return Reason("only_labeled_runners", text, either, is_stuck=True)

    offered = {label for runner in facts.runners for label in runner.offer.labels}
    missing = tuple(label for label in labels if label not in offered)
    if not missing:
        return Reason("split_labels", _split(facts, labels), either, is_stuck=True)
    text = f"no active runner has {name_labels(missing)}"
    if meant := _respellings(facts, labels, missing):
        text += f"; did you mean {','.join(meant.values())!r}?"
        mended = ",".join(label_set(meant.get(label, label) for label in labels))
        either = f"If so, {_relabel(facts, labels, job_id, mended)}. If not, s{start[1:]}."
    return Reason("missing_label", text, either, is_stuck=True)


def _relabel(facts: Facts, labels: Labels, job_id: int, new: str) -> str:
    """Say how to relabel a job, and any other that would be stranded by the same labels."""
    if sum(queue.unfinished for queue in facts.queues if queue.labels == labels) <= 1:
        return f"relabel with {command('jobs', 'update', job_id, '--label', new)}"
    alike = "*", "-w", facts.workflow.id, "--with-labels", ",".join(labels)
    return f"relabel all such jobs with {command('jobs', 'update', *alike, '--label', new)}"


def _respellings(facts: Facts, labels: Labels, missing: Labels) -> dict[str, str]:
    from difflib import get_close_matches

    known = {label for runner in facts.all_runners for label in runner.offer.labels}
    by_folded = {label.casefold(): label for label in known - set(labels)}
    return {
        label: by_folded[near]
        for label in missing
        if label not in known
        for near in get_close_matches(label.casefold(), by_folded, n=1)
    }


def _split(facts: Facts, labels: Labels) -> str:
    holders = {
        ",".join(shared): runner
        for runner in reversed(facts.runners)
        if (shared := [label for label in labels if label in runner.offer.labels])
    }
    where = listed([f"runner {runner.id} ({own})" for own, runner in sorted(holders.items())])
    return f"no one runner has all of {name_labels(labels)}: they are split over {where}"
