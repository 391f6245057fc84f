"""Holds the jobs' own trace against the results that the broker accepted."""

from collections import defaultdict

from tests.faults.chaos.workload import LIMIT_TOTAL


def violations(specs, trace, results, harms):
    """Every way in which the promise was broken.

    `specs` has each workflow's jobs as they were written, `results` the results by workflow and
    job name, and `harms` the spans of time in which each runner was killed, frozen or cut off.
    """
    lives = defaultdict(list)
    for place, sign in enumerate(trace):
        lives[sign.workflow_id, sign.name].append((place, sign))
    for workflow_id, jobs in specs.items():
        for job in jobs:
            key = workflow_id, job["name"]
            upstream = {name: lives[workflow_id, name] for name in job.get("depends_on", ())}
            faults = [
                *_overlaps(lives[key]),
                *_wrong_results(lives[key], results[key]),
                *_early_starts(lives[key], upstream),
                *_needless_losses(results[key], harms),
            ]
            yield from (f"job {job['name']} of workflow {workflow_id} {each}" for each in faults)
    yield from _overdrawn_licences(specs, lives)


def _attempt(record):
    return record.run_id, record.attempt_id


def _overlaps(life):
    """Once an attempt has started, no other may give a sign until a later one starts."""
    current = None
    for _, sign in life:
        if sign.kind == "start" and (current is None or _attempt(sign) > _attempt(current)):
            current = sign
        elif current is None or sign.kind == "start" or sign.pid != current.pid:
            yield f"had two attempts at once, or one twice: {current} and {sign}"
            return


def _wrong_results(life, results):
    accepted = [result for result in results if result.outcome == "completed"]
    if len(accepted) != 1:
        yield f"has {len(accepted)} accepted results: {[each.outcome for each in results]}"
    elif not life or (life[-1][1].kind, _attempt(life[-1][1])) != ("end", _attempt(accepted[0])):
        yield f"was accepted for attempt {_attempt(accepted[0])}, which is not the last to end"


def _early_starts(life, upstream):
    for name, other in upstream.items():
        if life and (not other or other[-1][0] > life[0][0]):
            yield f"started before its dependency {name} had ended"


def _needless_losses(results, harms):
    """A fault of the broker must cost no attempt, so each that was lost needs another cause."""
    for result in results:
        spans = harms.get(result.runner_id, ())
        if result.outcome in ("lost", "handed_back") and not any(
            began <= result.finished_at and result.started_at <= ended for began, ended in spans
        ):
            yield f"lost attempt {_attempt(result)} on runner {result.runner_id}, which was well"


def _overdrawn_licences(specs, lives):
    changes = []
    for workflow_id, jobs in specs.items():
        for job in (job for job in jobs if "limits" in job):
            places = defaultdict(list)
            for place, sign in lives[workflow_id, job["name"]]:
                places[sign.pid].append(place)
            for own in places.values():
                changes += [(own[0], 1), (own[-1] + 0.5, -1)]
    in_use = 0
    for place, change in sorted(changes):
        in_use += change
        if in_use > LIMIT_TOTAL:
            yield f"{in_use} jobs held a licence at line {place + 1} of the trace"
