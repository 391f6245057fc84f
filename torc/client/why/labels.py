"""Why no runner covers a label set."""

from torc.client.why.facts import Facts
from torc.client.why.reason import Reason, listed, name_labels, name_runner, run_command
from torc.model.errors import suggestion
from torc.model.labels import Labels, covers


def uncovered(facts: Facts, labels: Labels, job_id: int) -> Reason:
    kind, text = _cause(facts, labels)
    advice = f"Start a runner with {run_command(facts.workflow.id, labels)}"
    if kind != "no_runner":
        advice += f", or relabel with `torc jobs update {job_id} --label LABELS`"
    return Reason(kind, text, f"{advice}.", is_stuck=True)


def _cause(facts: Facts, labels: Labels) -> tuple[str, str]:
    for other in facts.all_runners:
        own = other.offer.workflow_id
        if covers(other.offer.labels, labels) and own not in (None, facts.workflow.id):
            return "no_runner", f"the matching {name_runner(other)} serves only workflow {own}"
    if not labels and not facts.runners:
        return "no_runner", "no runner is active"
    if not labels:
        text = "every active runner has labels, and unlabeled jobs go only to runners without any"
        return "only_labeled_runners", text

    offered = {label for runner in facts.runners for label in runner.offer.labels}
    if missing := tuple(label for label in labels if label not in offered):
        known = {label for runner in facts.all_runners for label in runner.offer.labels}
        hints = (suggestion(label, known - set(labels)) for label in missing if label not in known)
        hint = next(filter(None, hints), "")
        return "missing_label", f"no active runner has {name_labels(missing)}{hint}"

    holders = {
        ",".join(shared): runner
        for runner in reversed(facts.runners)
        if (shared := [label for label in labels if label in runner.offer.labels])
    }
    where = listed([f"runner {runner.id} ({own})" for own, runner in sorted(holders.items())])
    text = f"no one runner has all of {name_labels(labels)}: they are split over {where}"
    return "split_labels", text
